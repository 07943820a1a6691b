apiVersion: v2
name: graphdock
description: Runs a project's graphdock image as API and worker deployments on one PostgreSQL database.
type: application
version: 0.1.0
# The preStop hook's `sleep` action is on by default from this release.
kubeVersion: ">=1.30.0-0"
