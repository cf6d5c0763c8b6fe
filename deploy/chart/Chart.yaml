apiVersion: v2
name: outrigger-relay
description: Connects a cluster to its Outrigger controllers on Cloudflare Workers
type: application
version: 0.2.0
appVersion: 0.2.0
