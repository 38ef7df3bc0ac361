apiVersion: v2
name: picky
description: Somebody else's chart, whose app insists on an owner-only key
version: 1.0.0
