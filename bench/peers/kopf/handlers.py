"""The benchmark's controller in Kopf, after its walkthrough: plain handlers and the official client."""

import kopf
import kubernetes

WIDGETS = ("bench.outrigger.dev", "v1", "widgets")
api: kubernetes.client.CoreV1Api


@kopf.on.startup()
def connect(**_):
    # One client for all handlers, so that they share connections.
    global api
    kubernetes.config.load_kube_config()
    api = kubernetes.client.CoreV1Api()


@kopf.on.create(*WIDGETS)
def create(name, namespace, spec, meta, patch, **_):
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"text": spec["text"]}}
    kopf.adopt(config_map)
    api.create_namespaced_config_map(namespace, config_map)
    patch.status["observedGeneration"] = meta["generation"]


@kopf.on.update(*WIDGETS)
def update(name, namespace, spec, meta, patch, **_):
    api.patch_namespaced_config_map(name, namespace, {"data": {"text": spec["text"]}})
    patch.status["observedGeneration"] = meta["generation"]
