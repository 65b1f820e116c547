"""A handle on a real control plane, and a stand-in for the kubelet of one of its nodes."""

import base64
import json
import re
import shlex
import time

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc


class Cluster:
    """Runs kubectl and helm in the control plane's container."""

    def __init__(self, docker, container):
        self._docker, self._container = docker, container

    def run(self, line, stdin=None, check=True):
        words = "exec", "--interactive", self._container, *shlex.split(line)
        return self._docker(*words, input=json.dumps(stdin) if stdin else "", check=check)

    def get(self, what):
        return json.loads(self.run(f"kubectl get {what} -o json"))

    def create(self, kind, name, labels=(), **rest):
        metadata = {"name": name, "labels": dict(labels)}
        made = {"apiVersion": "v1", "kind": kind, "metadata": metadata, **rest}
        self.run("kubectl create -f -", made)

    def pods(self, release, role=None):
        labels = f"app.kubernetes.io/instance={release}"
        labels += f",app.kubernetes.io/component={role}" if role else ""
        return self.get(f"pods -l {labels}")["items"]

    def install(self, release, **values):
        volume = {
            "capacity": {"storage": "10Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": f"/volumes/{release}"},
            "claimRef": {"namespace": "default", "name": f"{release}-runs"},
        }
        self.create("PersistentVolume", release, spec=volume)
        self.run(f"helm install {release} /chart --values -", values)

    def evict(self, pod):
        name = pod["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        path = f"/api/v1/namespaces/default/pods/{name}/eviction"
        self.run(f"kubectl create --raw {path} -f -", eviction)

    def verdict(self, job):
        conditions = self.get(f"job {job}")["status"].get("conditions", ())
        return {condition["type"] for condition in conditions} & {"Complete", "Failed"}

    def until(self, condition, what, timeout=900):
        end = time.monotonic() + timeout
        while not (found := condition()):
            assert time.monotonic() < end, f"no {what}:\n{self.run('kubectl get events,pods')}"
            time.sleep(3)
        return found


class Node:
    """Runs the pods that are bound to it as Docker containers, and reports how they end.

    Each gets its own arguments, environment, volumes, user and security settings. A Service's name
    leads straight to its pod. Resources and network policies are not enforced.
    """

    def __init__(self, cluster, docker, name, folder):
        self.name, self.folder, self.probed = name, folder, set()
        self._cluster, self._docker, self._started = cluster, docker, []

    def __enter__(self):
        self._docker("network", "create", "--internal", self.name)
        room = {"cpu": "32", "memory": "128Gi", "pods": "100"}
        labels = {"kubernetes.io/hostname": self.name}
        self._cluster.create("Node", self.name, labels, status={"allocatable": room})
        return self

    def __exit__(self, *error):
        for container in self._started:
            print(container, self.logs(container))
            self._docker("rm", "--force", container)
        self._docker("network", "rm", self.name)

    def container(self, pod):
        return f"{self.name}-{pod['metadata']['name']}"

    def logs(self, container):
        return self._docker("logs", container, merged=True)

    def until(self, condition, what):
        return self._cluster.until(lambda: self._sync() or condition(), what)

    def _sync(self):
        for pod in self._cluster.get(f"pods --field-selector spec.nodeName={self.name}")["items"]:
            name, phase = self.container(pod), pod["status"]["phase"]
            if phase in ("Succeeded", "Failed"):
                continue
            if name not in self._started:
                self._start(pod)
            if "deletionTimestamp" in pod["metadata"]:
                grace = pod["spec"]["terminationGracePeriodSeconds"]
                self._docker("stop", "-t", grace, name)
            (found,) = json.loads(self._docker("inspect", name))
            address = found["NetworkSettings"]["Networks"][self.name]["IPAddress"]
            if not found["State"]["Running"]:
                self._report_end(pod, found["State"]["ExitCode"])
            elif phase == "Pending" and self._passes_probe(pod, address):
                ready = [{"type": "Ready", "status": "True"}]
                self._report(pod, phase="Running", conditions=ready, podIP=address)

    def _passes_probe(self, pod, address):
        if probe := pod["spec"]["containers"][0].get("startupProbe"):
            target = f"{address}:{probe['grpc']['port']}"
            with grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)]) as channel:
                try:
                    request = health_pb2.HealthCheckRequest()
                    reply = health_pb2_grpc.HealthStub(channel).Check(request, 2)
                except grpc.RpcError:
                    return False
            assert reply.status == health_pb2.HealthCheckResponse.SERVING
            self.probed.add(pod["metadata"]["name"])
        return True

    def _report_end(self, pod, code):
        (container,) = pod["spec"]["containers"]
        status = {"name": container["name"], "state": {"terminated": {"exitCode": code}}}
        phase = "Failed" if code else "Succeeded"
        ready = [{"type": "Ready", "status": "False"}]
        self._report(pod, phase=phase, conditions=ready, containerStatuses=[status])

    def _report(self, pod, **status):
        patch = shlex.quote(json.dumps({"status": status}))
        self._cluster.run(
            f"kubectl patch pod {pod['metadata']['name']} --subresource=status -p {patch}"
        )

    def _start(self, pod):
        spec, labels = pod["spec"], pod["metadata"]["labels"]
        (container,), user = spec["containers"], spec["securityContext"]
        security = container["securityContext"]
        env = {one["name"]: self._value(pod, one) for one in container.get("env", ())}
        volumes = {volume["name"]: self._volume(pod, volume) for volume in spec["volumes"]}
        entrypoint, *words = [*container.get("command", [None]), *container.get("args", ())]
        flags = [
            f"--name={self.container(pod)}",
            f"--hostname={spec.get('hostname', pod['metadata']['name'])}",
            f"--network={self.name}",
            f"--user={user['runAsUser']}:{user['runAsGroup']}",
            f"--read-only={security['readOnlyRootFilesystem']}",
            f"--security-opt=no-new-privileges={not security['allowPrivilegeEscalation']}",
            *(f"--cap-drop={name}" for name in security["capabilities"]["drop"]),
            *(f"--env={name}={value}" for name, value in env.items()),
            *([f"--entrypoint={entrypoint}"] if entrypoint else []),
        ]
        for mount in container["volumeMounts"]:
            mode = "ro" if mount.get("readOnly") else "rw"
            flags.append(f"--volume={volumes[mount['name']]}:{mount['mountPath']}:{mode}")
        for service in self._cluster.get("services")["items"]:
            selector = service["spec"].get("selector")
            if selector and selector.items() <= labels.items():
                flags.append(f"--network-alias={service['metadata']['name']}")
        words = [re.sub(r"\$\((\w+)\)", lambda name: env[name[1]], word) for word in words]
        self._docker("create", *flags, container["image"], *words)
        self._started.append(self.container(pod))
        self._docker("start", self.container(pod))

    def _value(self, pod, variable):
        if "value" in variable:
            return variable["value"]
        path = variable["valueFrom"]["fieldRef"]["fieldPath"]
        kind, key = re.fullmatch(r"metadata\.(\w+)\['(.+)'\]", path).groups()
        return pod["metadata"][kind][key]

    def _volume(self, pod, volume):
        claim = volume.get("persistentVolumeClaim", {}).get("claimName")
        folder = self.folder / (claim or f"{pod['metadata']['name']}-{volume['name']}")
        folder.mkdir(exist_ok=True)
        folder.chmod(0o777)
        if "configMap" in volume:
            texts = self._cluster.get(f"configmap {volume['configMap']['name']}")["data"]
            for name, text in texts.items():
                (folder / name).write_text(text)
        for source in volume.get("projected", {}).get("sources", ()):
            held = self._cluster.get(f"secret {source['secret']['name']}")["data"]
            for item in source["secret"]["items"]:
                (folder / item["path"]).write_bytes(base64.b64decode(held[item["key"]]))
        return folder
