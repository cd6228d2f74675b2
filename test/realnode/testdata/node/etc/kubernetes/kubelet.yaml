apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cpuManagerPolicy: none
cgroupDriver: cgroupfs
cgroupRoot: /
failCgroupV1: false
failSwapOn: false
# The enclosure's sysctls are read-only, and it may lack CAP_SYS_RESOURCE.
protectKernelDefaults: true
oomScoreAdj: 0
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
# The image could not be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
nodeStatusUpdateFrequency: 1s
# Nothing outside the enclosure can reach the kubelet.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
