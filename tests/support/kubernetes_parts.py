"""A handle on a real Kubernetes cluster of one node, which lives in a network namespace."""

import json
import shlex
import subprocess
import time


class Cluster:
    """`folder` is where its daemons run, and `env` leads to kubectl, helm and their config."""

    def __init__(self, network, folder, env, chart):
        self.folder, self.chart, self._network, self._env = folder, chart, network, env

    def run(self, line, stdin=None, check=True):
        done = subprocess.run(
            self._network.command(*shlex.split(line)),
            input=json.dumps(stdin) if stdin else "",
            cwd=self.folder,
            env=self._env,
            check=False,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done.stdout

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

    def install(self, release, node="node", **values):
        """Returns the folder behind the release's volume."""
        path = self.folder / "volumes" / release
        path.mkdir(parents=True)
        volume = {
            "capacity": {"storage": "10Gi"},
            "accessModes": ["ReadWriteOnce"],
            "claimRef": {"namespace": "default", "name": f"{release}-runs"},
        }
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
        local = {
            "local": {"path": str(path)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        }
        volume |= local if node else {"hostPath": {"path": str(path)}}
        self.create("PersistentVolume", f"{release}-volume", spec=volume)
        self.run(f"helm install {release} {self.chart} --values -", values)
        return path

    def verdict(self, job):
        conditions = self.get(f"job {job}")["status"].get("conditions", ())
        return {condition["type"] for condition in conditions} & {"Complete", "Failed"}

    def until(self, condition, what, timeout=900):
        """Meanwhile each Service's name leads to its ready pod, as kube-proxy would see to."""
        end = time.monotonic() + timeout
        while not (found := condition()):
            assert time.monotonic() < end, f"no {what}:\n{self.run('kubectl get events,pods')}"
            self._publish_services()
            time.sleep(2)
        return found

    def _publish_services(self):
        text = "".join(
            f"{endpoint['addresses'][0]} "
            f"{one['metadata']['labels']['kubernetes.io/service-name']}.default.svc.cluster.local\n"
            for one in self.get("endpointslices")["items"]
            for endpoint in one.get("endpoints") or ()
            if endpoint["conditions"]["ready"]
        )
        (self.folder / "hosts/services").write_text(text)
