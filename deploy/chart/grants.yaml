# What the shipped controllers declare. Made by `node scripts/generate-chart-grants.ts`.
rbac:
  grants:
    addressscope:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: addressscopes, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: addressscopes/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
    applicationcredential:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: applicationcredentials, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: applicationcredentials/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roles, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: services, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: users, verbs: [get, list, patch, watch], clusterScoped: false}
    collaset-controller:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: persistentvolumeclaims, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: "", resource: pods, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: apps, resource: controllerrevisions, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: apps.kusionstack.io, resource: collasets, verbs: [get, list, patch, update, watch], clusterScoped: false}
      - {group: apps.kusionstack.io, resource: collasets/finalizers, verbs: [update], clusterScoped: false}
      - {group: apps.kusionstack.io, resource: collasets/status, verbs: [patch, update], clusterScoped: false}
      - {group: apps.kusionstack.io, resource: poddecorations, verbs: [get, list, watch], clusterScoped: false}
      - {group: apps.kusionstack.io, resource: resourcecontexts, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
    collaset-controller-stand-ins:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: persistentvolumeclaims, verbs: [get, list, update], clusterScoped: false}
      - {group: "", resource: pods, verbs: [delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: "", resource: pods/finalizers, verbs: [update], clusterScoped: false}
      - {group: "", resource: pods/status, verbs: [patch, update], clusterScoped: false}
      - {group: apps.kusionstack.io, resource: podtransitionrules, verbs: [get, list, watch], clusterScoped: false}
    domain:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: domains, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: domains/status, verbs: [patch, update], clusterScoped: false}
    endpoint:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: endpoints, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: endpoints/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: services, verbs: [get, list, patch, watch], clusterScoped: false}
    floatingip:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: floatingips, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: floatingips/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: ports, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets, verbs: [get, list, patch, watch], clusterScoped: false}
    group:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: domains, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: groups, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: groups/status, verbs: [patch, update], clusterScoped: false}
    kubevirt-multinamespace-storage-migplan-controller:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: migrations.kubevirt.io, resource: multinamespacevirtualmachinestoragemigrationplans, verbs: [get, list, watch], clusterScoped: false}
      - {group: migrations.kubevirt.io, resource: multinamespacevirtualmachinestoragemigrationplans/finalizers, verbs: [update], clusterScoped: false}
      - {group: migrations.kubevirt.io, resource: multinamespacevirtualmachinestoragemigrationplans/status, verbs: [patch, update], clusterScoped: false}
      - {group: migrations.kubevirt.io, resource: virtualmachinestoragemigrationplans, verbs: [create, get, list, patch, watch], clusterScoped: false}
      - {group: "", resource: namespaces, verbs: [get, list, watch], clusterScoped: true}
    network:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
    orc:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: addressscopes, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: addressscopes/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: applicationcredentials, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: applicationcredentials/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: domains, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: domains/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: endpoints, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: endpoints/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: floatingips, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: floatingips/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: groups, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: groups/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: ports, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: ports/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roleassignments, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roleassignments/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roles, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roles/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routerinterfaces, verbs: [create, delete, get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routerinterfaces/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routers, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routers/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: securitygroups, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: securitygroups/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: servers, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: services, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: services/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets/finalizers, verbs: [update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: trunks, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: trunks/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: users, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: users/status, verbs: [patch, update], clusterScoped: false}
    orc-domain-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: domains, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: groups, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roleassignments, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roles, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: users, verbs: [get, list, watch], clusterScoped: false}
    orc-group-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: groups, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roleassignments, verbs: [get, list, watch], clusterScoped: false}
    orc-network-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: floatingips, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: ports, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routers, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets, verbs: [get, list, watch], clusterScoped: false}
    orc-port-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: floatingips, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: ports, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: trunks, verbs: [get, list, watch], clusterScoped: false}
    orc-project-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: addressscopes, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: floatingips, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: ports, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roleassignments, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routers, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: securitygroups, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: trunks, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: users, verbs: [get, list, watch], clusterScoped: false}
    orc-role-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: applicationcredentials, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roleassignments, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roles, verbs: [get, list, patch, watch], clusterScoped: false}
    orc-router-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routerinterfaces, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routers, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets, verbs: [get, list, watch], clusterScoped: false}
    orc-secret-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: addressscopes, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: applicationcredentials, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: domains, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: endpoints, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: floatingips, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: groups, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: ports, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roleassignments, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roles, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routers, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: securitygroups, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: services, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: trunks, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: users, verbs: [get, list, watch], clusterScoped: false}
    orc-securitygroup-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: ports, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: securitygroups, verbs: [get, list, patch, watch], clusterScoped: false}
    orc-service-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: applicationcredentials, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: endpoints, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: services, verbs: [get, list, patch, watch], clusterScoped: false}
    orc-subnet-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: floatingips, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: ports, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routerinterfaces, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets, verbs: [get, list, patch, watch], clusterScoped: false}
    orc-user-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: applicationcredentials, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roleassignments, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: users, verbs: [get, list, patch, watch], clusterScoped: false}
    podtransitionrule-controller:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: pods, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: apps.kusionstack.io, resource: collasets, verbs: [get, list, watch], clusterScoped: false}
      - {group: apps.kusionstack.io, resource: podtransitionrules, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: apps.kusionstack.io, resource: podtransitionrules/status, verbs: [patch, update], clusterScoped: false}
    port:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: ports, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: ports/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: securitygroups, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: servers, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets, verbs: [get, list, patch, watch], clusterScoped: false}
    project:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: domains, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects/status, verbs: [patch, update], clusterScoped: false}
    redkey:
      - {group: "", resource: configmaps, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: persistentvolumeclaims, verbs: [delete, list], clusterScoped: false}
      - {group: "", resource: pods, verbs: [delete, get, list, watch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get], clusterScoped: false}
      - {group: "", resource: serviceaccounts, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: "", resource: services, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: apps, resource: deployments, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: apps, resource: statefulsets, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: policy, resource: poddisruptionbudgets, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: rbac.authorization.k8s.io, resource: rolebindings, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: rbac.authorization.k8s.io, resource: roles, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: redkey.inditex.dev, resource: redkeyconfigs, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: redkey.inditex.dev, resource: redkeyconfigs/status, verbs: [patch, update], clusterScoped: false}
      - {group: redkey.inditex.dev, resource: redkeys, verbs: [get, list, watch], clusterScoped: false}
      - {group: redkey.inditex.dev, resource: redkeys/finalizers, verbs: [update], clusterScoped: false}
      - {group: redkey.inditex.dev, resource: redkeys/status, verbs: [patch, update], clusterScoped: false}
    role:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: domains, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roles, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roles/status, verbs: [patch, update], clusterScoped: false}
    roleassignment:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: domains, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: groups, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roleassignments, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roleassignments/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: roles, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: users, verbs: [get, list, patch, watch], clusterScoped: false}
    router:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routers, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routers/status, verbs: [patch, update], clusterScoped: false}
    routerinterface:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routerinterfaces, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routerinterfaces/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routers, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets, verbs: [get, list, patch, watch], clusterScoped: false}
    securitygroup:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: securitygroups, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: securitygroups/status, verbs: [patch, update], clusterScoped: false}
    service:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: services, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: services/status, verbs: [patch, update], clusterScoped: false}
    shoot-migration:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: core.gardener.cloud, resource: shoots, verbs: [get, list, watch], clusterScoped: false}
      - {group: core.gardener.cloud, resource: shoots/status, verbs: [patch, update], clusterScoped: false}
      - {group: core.gardener.cloud, resource: seeds, verbs: [get, list, watch], clusterScoped: true}
    subnet:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routerinterfaces, verbs: [create, delete, get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routers, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets/finalizers, verbs: [update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets/status, verbs: [patch, update], clusterScoped: false}
    trunk:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: ports, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: trunks, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: trunks/status, verbs: [patch, update], clusterScoped: false}
    user:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: domains, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: users, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: users/status, verbs: [patch, update], clusterScoped: false}
