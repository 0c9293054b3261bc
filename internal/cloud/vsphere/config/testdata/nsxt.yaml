vcenter:
  vc.example.com: {user: reader, password: not-for-printing}
nsxt:
  host: nsx.example.com:8443
  user: berth
  password: not-for-printing
  insecureFlag: true
  remoteAuth: true
  secretName: nsx
  secretNamespace: kube-system
  vmcAccessToken: not-for-printing
  vmcAuthHost: csp.example.com/am/authorize
  clientAuthCertFile: /etc/nsx/tls.crt
  clientAuthKeyFile: /etc/nsx/tls.key
  caFile: /etc/nsx/ca.pem
route:
  routerPath: /infra/tier-1s/pods
loadBalancer:
  size: MEDIUM
  lbServiceId: shared
  tier1GatewayPath: /infra/tier-1s/edge
  snatDisabled: true
  ipPoolName: external
  tcpAppProfileName: tcp
  udpAppProfilePath: /infra/lb-app-profiles/udp
  tags:
    Team: shop
loadBalancerClass:
  Internal:
    ipPoolId: pool-2
    tcpAppProfilePath: /infra/lb-app-profiles/slow
    udpAppProfileName: brief
