"""`auxcap check` beside Linux's drivers, on seeded random terms.

The drivers get attrs that are built here from literal bit positions, and auxcap gets the terms.
"""
import json
import random
import re

from vm.scenario import ARM_KERNEL, X86_KERNELS, on_kernels, script

DEVICES = "/sys/bus/event_source/devices"
AUTOFDO = 0xA7C3DDDD


def flag(word, bit, chance=0.2):
    return word, bit, lambda rng: int(rng.random() < chance)


def field(word, bit, *values):
    return word, bit, lambda rng: rng.choice(values)


def event_mask(word):
    bits = [1, 3, 5, 7, 12, 15, 24, 31, 48, 63] * 4 + list(range(64))
    return word, 0, lambda rng: sum({1 << rng.choice(bits) for _ in range(rng.randrange(3))})


PT_TERMS = {
    "pt": flag(0, 0, 0.95),
    "branch": flag(0, 13, 0.85),
    **{
        name: flag(0, bit, 0.12)
        for name, bit in dict(cyc=1, pwr_evt=4, fup_on_ptw=5, mtc=9, event=31, notnt=55).items()
    },
    "tsc": flag(0, 10, 0.8),
    "noretcomp": flag(0, 11),
    "ptw": flag(0, 12),
    **{
        name: field(0, bit, *[0] * 50, *range(16))
        for name, bit in dict(mtc_period=14, cyc_thresh=19, psb_period=24).items()
    },
}
SPE_TERMS = {
    **{name: flag(0, bit) for name, bit in dict(ts_enable=0, pa_enable=1, pct_enable=2).items()},
    "jitter": flag(0, 16),
    **{f"{name}_filter": flag(0, bit) for name, bit in dict(branch=32, load=33, store=34).items()},
    "event_filter": event_mask(1),
    "min_latency": field(2, 0, 0, 0, 30, 4095),
}
ETM_TERMS = {
    "preset": field(0, 0, *[0] * 12, *range(16)),
    **{
        name: flag(0, bit)
        for name, bit in dict(branch_broadcast=8, cycacc=12, contextid1=14, contextid2=15).items()
    },
    "timestamp": flag(0, 28, 0.5),
    "retstack": flag(0, 29),
    "configid": field(2, 32, 0, 0, AUTOFDO, AUTOFDO, 0x1234),
    "cc_threshold": field(3, 0, 0, 0, 2, 500),
}
PTT_TERMS = {
    "filter": field(0, 0, 0x8100, 0x8101, 0x8101, 0x80001, 0x80001, 0x80004, 0x8102, 0),
    "direction": field(0, 20, *range(4), *range(5)),
    "type": field(0, 24, 1, 2, 4, *range(9)),
    "format": field(0, 32, 0, 0, 0, 1, 1, 1, 2),
}
RESERVED_IN_PTT = "direction 0 is reserved|outbound packets can be traced for one type only"


def validated(pmu, terms, count, setup="", aux_pages=0, sinks=(), stricter=None):
    """`stricter` matches the errors for useless settings that the driver takes."""
    rng = random.Random(f"{pmu} {setup}")
    events, lines = [], []
    for _ in range(count):
        values = {name: choose(rng) for name, (_, _, choose) in terms.items()}
        words = [sum(values[n] << b for n, (w, b, _) in terms.items() if w == i) for i in range(4)]
        words, parts = list(map(hex, words)), [f"{name}={values[name]:#x}" for name in values]
        if sink := rng.choice([None, *sinks]):
            words[2] = f"$(({words[2]} | ${sink}))"
            parts.append(f"@{sink}")
        events.append(f"{pmu}/{','.join(parts)}/")
        lines.append(" ".join(words))

    def test(self):
        self.assertStatus(0)
        verdicts = list(map(int, self.stdout.split()))
        self.assertEqual((len(verdicts), set(verdicts)), (count, {0, 1}))
        disagreements = []
        for event, works in zip(events, verdicts):
            options = ["--json", "--machine", self.folder / "machine", "-C", 0, "-e", event]
            done = self.auxcap("check", *options, status=None)
            problems = json.loads(done.stdout)["problems"]
            errors = [p["message"] for p in problems if p["severity"] == "error"]
            if works and stricter:
                errors = [error for error in errors if not re.search(stricter, error)]
            if works == bool(errors):
                disagreements.append((event, errors))
        self.assertEqual(disagreements, [])

    test.__qualname__ = f"Validator.{pmu}_{rng.randrange(10000)}"
    commands = [
        setup,
        "auxcap list --export >machine",
        *(f"{sink}=$(cat {DEVICES}/cs_etm/sinks/{sink})" for sink in sinks),
        f"taskset 1 open_events $(cat {DEVICES}/{pmu}/type) {aux_pages} <<EOF",
    ]
    return script("\n".join([*commands, *lines, "EOF\n"]))(test)


def on_pt_cpu(model, cpuid):
    return validated("intel_pt", PT_TERMS, 150, f"driver {model} pt_cpuid={cpuid}; reload intel_pt")


@on_kernels(*X86_KERNELS)
class Validator:
    test_intel_pt = on_pt_cpu("", "0x1f,7,0x2490002,0x3f003f")
    test_intel_pt_with_every_feature = on_pt_cpu("", "0x1bf,7,0x2490002,0x3f3fff")
    test_intel_pt_of_broadwell = on_pt_cpu("pt_model=0x3d", "1,1,0,0")


@on_kernels("6.12-amd64")
class ValidatorOfFilters:
    test_ptt = validated("hisi_ptt2_0", PTT_TERMS, 200, stricter=RESERVED_IN_PTT)


@on_kernels(ARM_KERNEL)
class ValidatorOnArm:
    test_spe_1_1 = validated("arm_spe_0", SPE_TERMS, 150, "driver spe_version=2; reload arm_spe")
    test_spe_1_2 = validated(
        "arm_spe_0",
        {**SPE_TERMS, "inv_event_filter": event_mask(3)},
        150,
        "driver spe_version=3; reload arm_spe",
        stricter="are in event_filter and in inv_event_filter",
    )
    test_ete = validated("cs_etm", ETM_TERMS, 100, "", 4, ["trbe0", "trbe1", "tmc_etr0"])
    test_etm4 = validated("cs_etm", ETM_TERMS, 100, "driver framed=1", 4, ["tmc_etf0"])
