import type { GoTypes } from "./form.ts";

/**
 * The fields of a Pod template and of a claim in k8s.io/api 0.22.6, which kuperator 4c92818 is built with, in the order
 * in which Go writes them. The list was read from those types by reflection.
 */
export const CORE_TYPES: GoTypes = {
  AWSElasticBlockStoreVolumeSource: "volumeID! fsType partition:int readOnly:bool",
  Affinity: "nodeAffinity:*NodeAffinity podAffinity:*PodAffinity podAntiAffinity:*PodAntiAffinity",
  AzureDiskVolumeSource: "diskName! diskURI! cachingMode:*string fsType:*string readOnly:*bool kind:*string",
  AzureFileVolumeSource: "secretName! shareName! readOnly:bool",
  CSIVolumeSource: `
    driver! readOnly:*bool fsType:*string volumeAttributes:{}string nodePublishSecretRef:*LocalObjectReference`,
  Capabilities: "add:[]string drop:[]string",
  CephFSVolumeSource: "monitors:[]string! path user secretFile secretRef:*LocalObjectReference readOnly:bool",
  CinderVolumeSource: "volumeID! fsType readOnly:bool secretRef:*LocalObjectReference",
  ConfigMapEnvSource: "name optional:*bool",
  ConfigMapKeySelector: "name key! optional:*bool",
  ConfigMapProjection: "name items:[]KeyToPath optional:*bool",
  ConfigMapVolumeSource: "name items:[]KeyToPath defaultMode:*int optional:*bool",
  Container: `
    name! image command:[]string args:[]string workingDir ports:[]ContainerPort envFrom:[]EnvFromSource env:[]EnvVar
    resources:ResourceRequirements volumeMounts:[]VolumeMount volumeDevices:[]VolumeDevice livenessProbe:*Probe
    readinessProbe:*Probe startupProbe:*Probe lifecycle:*Lifecycle terminationMessagePath terminationMessagePolicy
    imagePullPolicy securityContext:*SecurityContext stdin:bool stdinOnce:bool tty:bool`,
  ContainerPort: "name hostPort:int containerPort:int! protocol hostIP",
  DownwardAPIProjection: "items:[]DownwardAPIVolumeFile",
  DownwardAPIVolumeFile: "path! fieldRef:*ObjectFieldSelector resourceFieldRef:*ResourceFieldSelector mode:*int",
  DownwardAPIVolumeSource: "items:[]DownwardAPIVolumeFile defaultMode:*int",
  EmptyDirVolumeSource: "medium sizeLimit:*Quantity",
  EnvFromSource: "prefix configMapRef:*ConfigMapEnvSource secretRef:*SecretEnvSource",
  EnvVar: "name! value valueFrom:*EnvVarSource",
  EnvVarSource: `
    fieldRef:*ObjectFieldSelector resourceFieldRef:*ResourceFieldSelector configMapKeyRef:*ConfigMapKeySelector
    secretKeyRef:*SecretKeySelector`,
  EphemeralContainer: `
    name! image command:[]string args:[]string workingDir ports:[]ContainerPort envFrom:[]EnvFromSource env:[]EnvVar
    resources:ResourceRequirements volumeMounts:[]VolumeMount volumeDevices:[]VolumeDevice livenessProbe:*Probe
    readinessProbe:*Probe startupProbe:*Probe lifecycle:*Lifecycle terminationMessagePath terminationMessagePolicy
    imagePullPolicy securityContext:*SecurityContext stdin:bool stdinOnce:bool tty:bool targetContainerName`,
  EphemeralVolumeSource: "volumeClaimTemplate:*PersistentVolumeClaimTemplate",
  ExecAction: "command:[]string",
  FCVolumeSource: "targetWWNs:[]string lun:*int fsType readOnly:bool wwids:[]string",
  FlexVolumeSource: "driver! fsType secretRef:*LocalObjectReference readOnly:bool options:{}string",
  FlockerVolumeSource: "datasetName datasetUUID",
  GCEPersistentDiskVolumeSource: "pdName! fsType partition:int readOnly:bool",
  GitRepoVolumeSource: "repository! revision directory",
  GlusterfsVolumeSource: "endpoints! path! readOnly:bool",
  HTTPGetAction: "path port:IntOrString! host scheme httpHeaders:[]HTTPHeader",
  HTTPHeader: "name! value!",
  Handler: "exec:*ExecAction httpGet:*HTTPGetAction tcpSocket:*TCPSocketAction",
  HostAlias: "ip hostnames:[]string",
  HostPathVolumeSource: "path! type:*string",
  ISCSIVolumeSource: `
    targetPortal! iqn! lun:int! iscsiInterface fsType readOnly:bool portals:[]string chapAuthDiscovery:bool
    chapAuthSession:bool secretRef:*LocalObjectReference initiatorName:*string`,
  KeyToPath: "key! path! mode:*int",
  LabelSelector: "matchLabels:{}string matchExpressions:[]LabelSelectorRequirement",
  LabelSelectorRequirement: "key! operator! values:[]string",
  Lifecycle: "postStart:*Handler preStop:*Handler",
  LocalObjectReference: "name",
  ManagedFieldsEntry: "manager operation apiVersion time:*Time fieldsType fieldsV1:*FieldsV1 subresource",
  NFSVolumeSource: "server! path! readOnly:bool",
  NodeAffinity: `
    requiredDuringSchedulingIgnoredDuringExecution:*NodeSelector
    preferredDuringSchedulingIgnoredDuringExecution:[]PreferredSchedulingTerm`,
  NodeSelector: "nodeSelectorTerms:[]NodeSelectorTerm!",
  NodeSelectorRequirement: "key! operator! values:[]string",
  NodeSelectorTerm: "matchExpressions:[]NodeSelectorRequirement matchFields:[]NodeSelectorRequirement",
  ObjectFieldSelector: "apiVersion fieldPath!",
  ObjectMeta: `
    name generateName namespace selfLink uid resourceVersion generation:int creationTimestamp:Time
    deletionTimestamp:*Time deletionGracePeriodSeconds:*int labels:{}string annotations:{}string
    ownerReferences:[]OwnerReference finalizers:[]string clusterName managedFields:[]ManagedFieldsEntry`,
  OwnerReference: "apiVersion! kind! name! uid! controller:*bool blockOwnerDeletion:*bool",
  PersistentVolumeClaim: `
    kind apiVersion metadata:ObjectMeta spec:PersistentVolumeClaimSpec status:PersistentVolumeClaimStatus`,
  PersistentVolumeClaimCondition: "type! status! lastProbeTime:Time lastTransitionTime:Time reason message",
  PersistentVolumeClaimSpec: `
    accessModes:[]string selector:*LabelSelector resources:ResourceRequirements volumeName storageClassName:*string
    volumeMode:*string dataSource:*TypedLocalObjectReference dataSourceRef:*TypedLocalObjectReference`,
  PersistentVolumeClaimStatus: `
    phase accessModes:[]string capacity:{}Quantity conditions:[]PersistentVolumeClaimCondition`,
  PersistentVolumeClaimTemplate: "metadata:ObjectMeta spec:PersistentVolumeClaimSpec!",
  PersistentVolumeClaimVolumeSource: "claimName! readOnly:bool",
  PhotonPersistentDiskVolumeSource: "pdID! fsType",
  PodAffinity: `
    requiredDuringSchedulingIgnoredDuringExecution:[]PodAffinityTerm
    preferredDuringSchedulingIgnoredDuringExecution:[]WeightedPodAffinityTerm`,
  PodAffinityTerm: "labelSelector:*LabelSelector namespaces:[]string topologyKey! namespaceSelector:*LabelSelector",
  PodAntiAffinity: `
    requiredDuringSchedulingIgnoredDuringExecution:[]PodAffinityTerm
    preferredDuringSchedulingIgnoredDuringExecution:[]WeightedPodAffinityTerm`,
  PodDNSConfig: "nameservers:[]string searches:[]string options:[]PodDNSConfigOption",
  PodDNSConfigOption: "name value:*string",
  PodReadinessGate: "conditionType!",
  PodSecurityContext: `
    seLinuxOptions:*SELinuxOptions windowsOptions:*WindowsSecurityContextOptions runAsUser:*int runAsGroup:*int
    runAsNonRoot:*bool supplementalGroups:[]int fsGroup:*int sysctls:[]Sysctl fsGroupChangePolicy:*string
    seccompProfile:*SeccompProfile`,
  PodSpec: `
    volumes:[]Volume initContainers:[]Container containers:[]Container! ephemeralContainers:[]EphemeralContainer
    restartPolicy terminationGracePeriodSeconds:*int activeDeadlineSeconds:*int dnsPolicy nodeSelector:{}string
    serviceAccountName serviceAccount automountServiceAccountToken:*bool nodeName hostNetwork:bool hostPID:bool
    hostIPC:bool shareProcessNamespace:*bool securityContext:*PodSecurityContext
    imagePullSecrets:[]LocalObjectReference hostname subdomain affinity:*Affinity schedulerName
    tolerations:[]Toleration hostAliases:[]HostAlias priorityClassName priority:*int dnsConfig:*PodDNSConfig
    readinessGates:[]PodReadinessGate runtimeClassName:*string enableServiceLinks:*bool preemptionPolicy:*string
    overhead:{}Quantity topologySpreadConstraints:[]TopologySpreadConstraint setHostnameAsFQDN:*bool`,
  PodTemplateSpec: "metadata:ObjectMeta spec:PodSpec",
  PortworxVolumeSource: "volumeID! fsType readOnly:bool",
  PreferredSchedulingTerm: "weight:int! preference:NodeSelectorTerm!",
  Probe: `
    exec:*ExecAction httpGet:*HTTPGetAction tcpSocket:*TCPSocketAction initialDelaySeconds:int timeoutSeconds:int
    periodSeconds:int successThreshold:int failureThreshold:int terminationGracePeriodSeconds:*int`,
  ProjectedVolumeSource: "sources:[]VolumeProjection! defaultMode:*int",
  QuobyteVolumeSource: "registry! volume! readOnly:bool user group tenant",
  RBDVolumeSource: "monitors:[]string! image! fsType pool user keyring secretRef:*LocalObjectReference readOnly:bool",
  ResourceFieldSelector: "containerName resource! divisor:Quantity",
  ResourceRequirements: "limits:{}Quantity requests:{}Quantity",
  SELinuxOptions: "user role type level",
  ScaleIOVolumeSource: `
    gateway! system! secretRef:*LocalObjectReference! sslEnabled:bool protectionDomain storagePool storageMode
    volumeName fsType readOnly:bool`,
  SeccompProfile: "type! localhostProfile:*string",
  SecretEnvSource: "name optional:*bool",
  SecretKeySelector: "name key! optional:*bool",
  SecretProjection: "name items:[]KeyToPath optional:*bool",
  SecretVolumeSource: "secretName items:[]KeyToPath defaultMode:*int optional:*bool",
  SecurityContext: `
    capabilities:*Capabilities privileged:*bool seLinuxOptions:*SELinuxOptions
    windowsOptions:*WindowsSecurityContextOptions runAsUser:*int runAsGroup:*int runAsNonRoot:*bool
    readOnlyRootFilesystem:*bool allowPrivilegeEscalation:*bool procMount:*string seccompProfile:*SeccompProfile`,
  ServiceAccountTokenProjection: "audience expirationSeconds:*int path!",
  StorageOSVolumeSource: "volumeName volumeNamespace fsType readOnly:bool secretRef:*LocalObjectReference",
  Sysctl: "name! value!",
  TCPSocketAction: "port:IntOrString! host",
  Toleration: "key operator value effect tolerationSeconds:*int",
  TopologySpreadConstraint: "maxSkew:int! topologyKey! whenUnsatisfiable! labelSelector:*LabelSelector",
  TypedLocalObjectReference: "apiGroup:*string! kind! name!",
  Volume: `
    name! hostPath:*HostPathVolumeSource emptyDir:*EmptyDirVolumeSource
    gcePersistentDisk:*GCEPersistentDiskVolumeSource awsElasticBlockStore:*AWSElasticBlockStoreVolumeSource
    gitRepo:*GitRepoVolumeSource secret:*SecretVolumeSource nfs:*NFSVolumeSource iscsi:*ISCSIVolumeSource
    glusterfs:*GlusterfsVolumeSource persistentVolumeClaim:*PersistentVolumeClaimVolumeSource rbd:*RBDVolumeSource
    flexVolume:*FlexVolumeSource cinder:*CinderVolumeSource cephfs:*CephFSVolumeSource flocker:*FlockerVolumeSource
    downwardAPI:*DownwardAPIVolumeSource fc:*FCVolumeSource azureFile:*AzureFileVolumeSource
    configMap:*ConfigMapVolumeSource vsphereVolume:*VsphereVirtualDiskVolumeSource quobyte:*QuobyteVolumeSource
    azureDisk:*AzureDiskVolumeSource photonPersistentDisk:*PhotonPersistentDiskVolumeSource
    projected:*ProjectedVolumeSource portworxVolume:*PortworxVolumeSource scaleIO:*ScaleIOVolumeSource
    storageos:*StorageOSVolumeSource csi:*CSIVolumeSource ephemeral:*EphemeralVolumeSource`,
  VolumeDevice: "name! devicePath!",
  VolumeMount: "name! readOnly:bool mountPath! subPath mountPropagation:*string subPathExpr",
  VolumeProjection: `
    secret:*SecretProjection downwardAPI:*DownwardAPIProjection configMap:*ConfigMapProjection
    serviceAccountToken:*ServiceAccountTokenProjection`,
  VsphereVirtualDiskVolumeSource: "volumePath! fsType storagePolicyName storagePolicyID",
  WeightedPodAffinityTerm: "weight:int! podAffinityTerm:PodAffinityTerm!",
  WindowsSecurityContextOptions: `
    gmsaCredentialSpecName:*string gmsaCredentialSpec:*string runAsUserName:*string hostProcess:*bool`,
};
