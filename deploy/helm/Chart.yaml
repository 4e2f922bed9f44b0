apiVersion: v2
name: sandlot
description: Replicas of Sandlot on PostgreSQL and S3, with workspaces in pods
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
