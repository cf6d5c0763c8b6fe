# What the shipped controllers declare. Made by `node scripts/generate-chart-grants.ts`.
rbac:
  grants:
    collaset-controller:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: persistentvolumeclaims, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: "", resource: pods, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: apps, resource: controllerrevisions, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
      - {group: apps.kusionstack.io, resource: collasets, verbs: [get, list, patch, update, watch], clusterScoped: false}
      - {group: apps.kusionstack.io, resource: collasets/finalizers, verbs: [update], clusterScoped: false}
      - {group: apps.kusionstack.io, resource: collasets/status, verbs: [patch, update], clusterScoped: false}
      - {group: apps.kusionstack.io, resource: resourcecontexts, verbs: [create, delete, get, list, patch, update, watch], clusterScoped: false}
    collaset-controller-stand-ins:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: persistentvolumeclaims, verbs: [delete, list], clusterScoped: false}
      - {group: "", resource: pods, verbs: [delete, get, list, update, watch], clusterScoped: false}
      - {group: "", resource: pods/status, verbs: [patch, update], clusterScoped: false}
    kubevirt-multinamespace-storage-migplan-controller:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: migrations.kubevirt.io, resource: multinamespacevirtualmachinestoragemigrationplans, verbs: [get, list, watch], clusterScoped: false}
      - {group: migrations.kubevirt.io, resource: multinamespacevirtualmachinestoragemigrationplans/status, verbs: [patch, update], clusterScoped: false}
      - {group: migrations.kubevirt.io, resource: virtualmachinestoragemigrationplans, verbs: [create, get, list, patch, watch], clusterScoped: false}
      - {group: "", resource: namespaces, verbs: [get, list, watch], clusterScoped: true}
    network:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks/status, verbs: [patch, update], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
    network-project-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks, verbs: [get, list, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
    network-secret-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks, verbs: [get, list, watch], clusterScoped: false}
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
    subnet-network-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: networks, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets, verbs: [get, list, watch], clusterScoped: false}
    subnet-project-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: projects, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets, verbs: [get, list, watch], clusterScoped: false}
    subnet-router-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: routers, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets, verbs: [get, list, watch], clusterScoped: false}
    subnet-secret-guard:
      - {group: "", resource: events, verbs: [create, patch], clusterScoped: false}
      - {group: "", resource: secrets, verbs: [get, list, patch, watch], clusterScoped: false}
      - {group: openstack.k-orc.cloud, resource: subnets, verbs: [get, list, watch], clusterScoped: false}
