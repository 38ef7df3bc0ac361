apiVersion: v2
name: podprep
type: library
version: 0.1.0
appVersion: 0.1.0
description: Templates that stage a pod's Secrets with podprep and wrap its command
