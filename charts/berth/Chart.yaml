apiVersion: v2
name: berth
description: One Kubernetes cloud controller manager for AWS, Azure, GCE and vSphere
type: application
version: 0.1.0
appVersion: "0.1.0"
