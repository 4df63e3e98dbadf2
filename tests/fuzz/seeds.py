"""Sound inputs for each fuzzer to start from."""
import re

from support.case import MACHINES, TOP

EVENTS = (
    "intel_pt/cyc,psb_period=2,config=0x2001/uk",
    "intel_bts//u,cycles:upp,cpu-clock/freq=99/",
    "arm_spe/event_filter=l1d-refill+tlb-refill,period=4096,min_latency=max/",
    "cs_etm/@tmc_etr0,autofdo,preset=3/k",
    "hisi_ptt/filter=0000:01:00.1,type=posted+completion,format=8dw/",
    "hisi_pmcu/events=cpu_cycles+0x13,nr_sample=100/",
    "cpu_core/event=0x3c,umask=1,name='x'/H,r1a8:u,L1-dcache-load-misses",
)


def profiles():
    texts = [path.read_text() for path in sorted(TOP.glob("profiles/*.ini"))]
    texts.append("[record]\r\naux_size = 1M\r\nfreq=99\r\n[event cycles:u]\r\nperiod = 9 ; x\r\n")
    return [text.encode() for text in texts] + [texts[-1].encode("utf-16")]


def machines():
    """Each PMU of interest as a file of its own, since small inputs are searched much faster."""
    for path in sorted(MACHINES.glob("*.txt")):
        for prefix in ("intel_", "arm_spe", "cs_etm", "hisi_p", "cpu"):
            lines = re.findall(rf"(?m)^(?:{prefix}|\.host).*\n", path.read_text())
            if any(line.startswith(prefix) for line in lines):
                yield "".join(lines[:80]).encode()


SEEDS = {
    "profile": profiles,
    "event": lambda: [event.encode() for event in EVENTS],
    "machine": machines,
}
