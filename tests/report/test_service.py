"""report, diff and Prometheus on a process that runs, under a bare preload."""

import gzip
import json
import mmap
import os
import re
import shutil
import subprocess
import unittest

from captures import HERE, KIB, MIB, TOOL, Capture, ToolTest, clean_environment
from programs import headline
from simulated import LIBRARY, SimulatedTest

MANUAL = (HERE.parents[1] / "docs/services.md").read_text()

# Each letter of its input is a request.
SERVER = """int cuStreamCreate(void **, unsigned);
__attribute__((weak)) void gpushim_hook_allocated(const char *, void *, size_t, int);
block kept[4096]; int count; void *stream;
block slot(void) { return TAKE(1 << 20); }
void serve(int batch, int lost) {
    for (int i = 0; i < batch; i++) kept[i] = slot();
    for (int i = lost; i < batch; i++) GIVE(kept[i]);
}
void churn(void) { for (int i = 0; i < 20; i++) GIVE(TAKE(32 << 20)); }
void tensor(void) { gpushim_hook_allocated("Toy", kept + count++, 1 << 18, 0); }
void open_stream(void) { cuStreamCreate(&stream, 0); }
int main(int argc, char **argv) {
    start();
    block table = TAKE(3 << 20);
    for (int c; (c = getchar()) > 0;) {
        if (c == 'w' || c == 's') serve(c == 'w' ? 64 : 4, c == 's');
        if (c == 'c') churn();
        if (c == 't') tensor();
        if (c == 'o') open_stream();
        if (c == 'd') GIVE(table);
        if (c == 'x') closefrom(3);
        if (c == 'f' && !fork()) return getchar();
        if (c == '\\n') puts(""), fflush(stdout);
        while (c == 'b') GIVE(TAKE(4096));
    }
}
"""

NVML = """struct process { unsigned pid; unsigned long bytes; unsigned instances[2]; };
int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *device) { *device = index; return 0; }
int nvmlDeviceGetComputeRunningProcesses_v2(long device, unsigned *count, struct process *list) {
    list[0] = (struct process){PID + 1, 1 << 30}, list[1] = (struct process){PID, 777 << 20};
    *count = 1 + device;
    return 0;
}
"""


def samples(text):
    """{(metric, place or None): value}"""
    rows = re.findall(r'^gpushim_(\w+)\{.*?(?:place="(.*)")?\} (\d+)$', text, re.M)
    return {(metric, place or None): int(value) for metric, place, value in rows}


class ServiceTest(SimulatedTest):
    def setUp(self):
        super().setUp()
        self.compile(SERVER)

    def start(self, *command, **env):
        env = clean_environment(LD_PRELOAD=LIBRARY, **self.environment, **env)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.app = subprocess.Popen(command or "./app", cwd=self.directory, env=env, **pipes)
        self.addCleanup(self.app.__exit__, None, None, None)
        self.addCleanup(self.app.kill)
        self.pid = str(self.app.pid)
        self.ask("")

    def ask(self, requests, then=""):
        self.app.stdin.write(f"{requests}\n{then}".encode())
        self.app.stdin.flush()
        self.assertEqual(self.app.stdout.readline(), b"\n")

    def live(self, *operands):
        sites = self.json(*operands)["sites"]
        return {headline(s)["function"]: s["live_bytes"] for s in sites if s["live_bytes"]}

    def need(self, *command):
        if subprocess.run([*command, "true"], capture_output=True, check=False).returncode:
            self.skipTest(f"{' '.join(command)} is not allowed here")
        return command

    def test_every_format(self):
        self.start()
        self.ask("ss")
        self.assertEqual(self.live(self.pid), {"main": 3 * MIB, "slot": 2 * MIB})
        self.assertIn("ends with 5.0 MiB in 3 blocks still allocated", self.verdict(self.pid))
        for ending in "html", "folded", "pftrace", "prom":
            self.text(self.pid, "-o", f"out.{ending}")
            self.assertIn(b"./app" if ending == "pftrace" else b"slot", self.read(f"out.{ending}"))
        self.text(self.pid, "-o", "out.xml", "-o", "out.sarif", "-o", "out.pb.gz")
        for name in "out.xml", "out.sarif":
            self.assertIn(b"still running, so", self.read(name))
        self.assertIn(b"slot", gzip.decompress(self.read("out.pb.gz")))

    def read(self, name):
        return (self.directory / name).read_bytes()

    def test_it_takes_no_right_to_trace(self):
        unshare = self.need("unshare", "--mount")
        self.start()
        script = f'mount --bind /dev/null /proc/{self.pid}/mem && exec "$0" report {self.pid}'
        self.tool(*unshare[1:], "sh", "-c", script, TOOL, tool="unshare")

    def test_a_program_that_closes_descriptors_or_forks(self):
        self.start()
        self.ask("xsf")
        self.assertEqual(self.live(self.pid), {"main": 3 * MIB, "slot": MIB})

    def test_a_container(self):
        unshare = self.need("unshare", "-Urpm", "--kill-child", "--mount-proc")
        (self.directory / "inside").mkdir()
        self.start(
            *unshare, "sh", "-c", "mount -t tmpfs x inside && mv app inside; exec inside/app"
        )
        self.assertEqual(self.live(self.pid), {"main": 3 * MIB})
        self.assertGreater(self.json(self.pid)["processes"][0]["pid"], 1)

    def test_a_program_that_was_replaced(self):
        self.start()
        self.compile("int main(void) {}")
        self.assertEqual(self.live(self.pid), {"main": 3 * MIB})

    def test_operands(self):
        self.start(GPUSHIM_OUTPUT="kept")
        self.assertEqual(self.live(self.pid, "kept", f"/proc/{self.pid}"), {"main": 3 * MIB})
        self.write(self.pid, Capture())
        self.assertEqual((self.live(self.pid), len(self.live(f"/proc/{self.pid}"))), ({}, 1))
        self.assertIn(f"write /proc/{self.pid}", self.tool("report", self.pid).stderr)
        self.assert_refused(
            "no process 99999999 is running, and no file has that name", "report", "99999999"
        )

    def test_the_figures_of_a_busy_process_agree(self):
        self.start(GPUSHIM_WAIT="never", GPUSHIM_FILL="none")
        self.ask("d", then="b")
        for _ in range(20):
            text = self.tool("top", "--once", "--by=function", self.pid).stdout
            row = re.search(r"^ +(\S+ \w+) +(\d+) .* main$", text, re.M)
            self.assertIn(row.groups(), [("0 B", "0"), ("4.0 KiB", "1")])
            self.assertIn(f"Now          {row[1]} live", text)

    def test_a_torn_record_is_made_to_agree(self):
        capture = Capture(pid=os.getpid(), state=0, live_bytes=KIB, held_bytes=3 * KIB)
        capture.site(count=4, live=5)
        with open(self.directory / self.write("own.gpushim", capture), "r+b") as file:
            self.addCleanup(mmap.mmap(file.fileno(), 0).close)
        report = self.json(str(os.getpid()))
        self.assertEqual(
            [
                report["totals"][key]
                for key in ("allocations", "peak_live_bytes", "peak_held_bytes")
            ],
            [5, 5 * KIB, 7 * KIB],
        )

    def test_device_memory_is_that_of_now(self):
        def device_memory(**env):
            found = samples(self.tool("report", "--format=prometheus", self.pid, env=env).stdout)
            return [found.get((f"device_memory_{end}", None)) for end in ("bytes", "estimated")]

        for env, estimate in ({}, [4 * MIB, 1]), ({"GPUSHIM_REPORT": "none"}, [None, None]):
            self.start(**env)
            self.write("nvml/nvml.c", NVML)
            self.shell(f"gcc -shared -fPIC -DPID={self.pid} nvml/nvml.c -o nvml/libnvidia-ml.so.1")
            self.assertEqual(device_memory(LD_LIBRARY_PATH="nvml"), [777 * MIB, 0])
            self.assertEqual(device_memory(), estimate)

    def test_a_diff_puts_growth_first(self):
        self.start()
        self.ask("wcto")
        self.text(self.pid, "-o", "old.json")
        self.ask("cdssttt" + "o" * 9)
        self.text(self.pid, "-o", "new.json")
        diff = json.loads(self.tool("diff", "--format=json", "old.json", "new.json").stdout)
        self.assertEqual(
            [
                (each["functions"][0], each["delta"]["live_bytes"], each["delta"]["live_blocks"])
                for each in diff["changes"]
            ],
            [
                ("slot", 2 * MIB, 2),
                ("tensor", 768 * KIB, 3),
                ("open_stream", 0, 9),
                ("main", -3 * MIB, -1),
                ("churn", 0, 0),
            ],
        )
        self.assertEqual((diff["new"]["pooled_live_bytes"], diff["new"]["live_objects"]), (MIB, 10))
        text = " ".join(self.tool("diff", "old.json", self.pid).stdout.split())
        self.assertIn("Site changed +8 +8.0 MiB = +2.0 MiB +2 = slot at app.c:4 changed", text)
        self.assertIn("Live in pools 256 KiB 1.0 MiB +768 KiB", text)
        self.assertIn("Live objects 1 10 +9", text)
        self.assertIn("[stream]: 10 streams live, and 1 before", text)

    def test_the_manuals_recipe(self):
        self.start()
        (recipe,) = re.findall(r"```sh\n(file=.*?)```", MANUAL, re.S)
        script = f'gpushim() {{ "$0" "$@"; }}; systemctl() {{ echo {self.pid}; }}\n'
        script += recipe.replace("/var/lib/node_exporter/", "")
        self.tool("-c", script, TOOL, tool="sh")
        self.assertEqual(samples(self.read("server.prom").decode())["live_bytes", None], 3 * MIB)
        self.app.kill(), self.app.wait()
        self.tool("-c", script, TOOL, tool="sh")
        self.assertFalse((self.directory / "server.prom").exists())


class PrometheusTest(ToolTest):
    def promtool(self, *arguments, **more):
        if not shutil.which("promtool"):
            self.skipTest("promtool is not installed")
        self.tool(*arguments, tool="promtool", **more)

    def test_labels_are_bounded_and_stay_text(self):
        capture = Capture(["/opt/my server", "-x"], state=0, held_bytes=9 * MIB, cache_hits=7)
        capture.footprint(peak=(99 * MIB, 0), last=(50 * MIB, 0))
        for i in range(1, 101):
            name = 'a"b\\c\n} 1' if i == 100 else "long" * 999 if i == 99 else f"f{i}"
            capture.site([capture.named_frame(name, "app.py", i)], size=i * KIB, live=1)
            capture.site([capture.named_frame(f"g{i}", "app.py", i)], i, 0, i, kind="event")
        text = self.text("--format=prometheus", capture, capture)
        found = samples(text)
        self.assertEqual(
            [found[name, None] for name in ("live_bytes", "held_bytes", "device_memory_bytes")],
            [2 * 5050 * KIB, 18 * MIB, 100 * MIB],
        )
        self.assertEqual((found["cache_hits_total", None], found["incomplete", None]), (14, 0))
        self.assertEqual(found["site_live_bytes", r"a\"b\\c\\x0a} 1 at app.py:100"], 200 * KIB)
        self.assertEqual(found["site_live_blocks", "g81 at app.py:81"], 162)
        sites = re.findall(r"^gpushim_site_live_bytes.* (\d+)$", text, re.M)
        self.assertEqual((len(sites), sum(map(int, sites))), (42, found["live_bytes", None]))
        self.assertIn('gpushim_processes{pid="100",program="my server"} 2\n', text)
        self.assertLess(max(map(len, text.splitlines())), 250)
        self.promtool("check", "metrics", input=text)

    def test_seeing_nothing_does_not_read_as_no_memory(self):
        text = self.tool("run", "--format=prometheus", "true").stdout
        self.assertEqual(samples(text), {("processes", None): 0})
        broken = samples(self.text("--format=prometheus", Capture(state=0, gaps=2)))
        self.assertEqual(broken["incomplete", None], 1)
        self.promtool("check", "metrics", input=text)

    def test_the_manuals_alert(self):
        """One sample a minute, for a day."""
        self.write("rules.yml", re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1])
        shapes = {
            "leak": lambda minute: minute // 20 + minute * 7 % 5,
            "warm-up": lambda minute: min(minute, 180),
            "step": lambda minute: 50 * (minute > 400),
            "bursts": lambda minute: minute % 45,
        }
        series = [
            {
                "series": f'gpushim_site_live_bytes{{place="{place}",program="app"}}',
                "values": " ".join(str(shape(minute) * MIB) for minute in range(1440)),
            }
            for place, shape in shapes.items()
        ]
        alert = {
            "exp_labels": {"place": "leak", "program": "app"},
            "exp_annotations": {"summary": "leak in app holds more and more"},
        }
        checks = [
            {"alertname": "GpuMemoryGrows", "eval_time": f"{hour}h", "exp_alerts": [alert] * fires}
            for hour, fires in [(5, 0), (8, 1), (13, 1), (23, 1)]
        ]
        tests = [{"interval": "1m", "input_series": series, "alert_rule_test": checks}]
        self.write("test.yml", json.dumps({"rule_files": ["rules.yml"], "tests": tests}))
        self.promtool("test", "rules", "test.yml")


if __name__ == "__main__":
    unittest.main()
