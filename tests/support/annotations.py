"""Reads and writes auxcap's annotations, following docs/recording.md."""
import collections
import struct

EVENT_UPDATE, AUXTRACE = 78, 71
PREFIX = 0x6175786361700000
REASONS = (None, "exit", "signal", "limit", "stopped", "write_error", "killed")
LIMITS = (None, "duration", "size", "snapshots")
CAUSES = (None, "signal", "control", "call", "return", "slow_call", "crash", "end")

End = collections.namedtuple(
    "End", "reason status signal tid error limit", defaults=(-1, 0, -1, 0, None)
)
Gap = collections.namedtuple("Gap", "count cpu tid start end kind text remedy")
Trigger = collections.namedtuple("Trigger", "time duration cause snapshot tid function")
Watched = collections.namedtuple(
    "Watched", "threshold calls fired slowest unreturned longest_unreturned missed_calls function"
)


def unpack(layout, body, strings=0):
    values = list(struct.unpack_from(layout, body))
    position = struct.calcsize(layout)
    for _ in range(strings):
        (size,) = struct.unpack_from("<I", body, position)
        values.append(body[position + 4 :][:size].rstrip(b"\0").decode())
        position += 4 + size
    return values


def records(content):
    """The type and the body of each record, in the file format or the pipe format."""
    is_pipe = struct.unpack_from("<Q", content, 8) == (16,)
    position, size = (16, len(content) - 16) if is_pipe else struct.unpack_from("<QQ", content, 40)
    end = position + size
    while position + 8 <= end:
        kind, _, size = struct.unpack_from("<IHH", content, position)
        body = content[position + 8 : position + size]
        yield kind, body
        position += size + (struct.unpack_from("<Q", body)[0] if kind == AUXTRACE else 0)


class Annotations:
    def __init__(self, path):
        self.end, self.triggers, self.watched, gaps = None, [], [], {}
        self.midrs = {}
        for kind, body in records(path.read_bytes()):
            number = struct.unpack_from("<Q", body)[0] - PREFIX if kind == EVENT_UPDATE else 0
            if number == 2:
                end = End(*unpack("<IiiiiI", body[16:]))
                self.end = end._replace(reason=REASONS[end.reason], limit=LIMITS[end.limit])
            elif number == 3:
                gap = Gap(*unpack("<QiiQQ", body[16:], 3))
                gaps[gap.kind, gap.text, gap.cpu] = gap
            elif number == 4:
                trigger = Trigger(*unpack("<QQIIi", body[16:], 1))
                self.triggers.append(trigger._replace(cause=CAUSES[trigger.cause]))
            elif number == 5:
                self.watched.append(Watched(*unpack("<6QI", body[16:], 1)))
            elif number == 6:
                midr, cpu = unpack("<QI", body[16:])
                self.midrs[cpu] = midr
        self.gaps = list(gaps.values())


def annotate(builder, number, layout, *values):
    """Adds an annotation to a perfdata.Builder. The strings come last."""
    numbers = [value for value in values if not isinstance(value, str)]
    body = builder.pack("2Q" + layout, PREFIX + number, 1, *numbers)
    body += b"".join(builder.string(value) for value in values if isinstance(value, str))
    builder.add(EVENT_UPDATE, body + bytes(-len(body) % 8))


def add_end(builder, reason, status=-1, signal=0, tid=-1, error=0, limit=None):
    fields = REASONS.index(reason), status, signal, tid, error, LIMITS.index(limit)
    annotate(builder, 2, "IiiiiIII", *fields, 0, 0)


def add_gap(builder, kind, text, remedy="", count=1, cpu=-1):
    annotate(builder, 3, "QiiQQ", count, cpu, -1, 0, 0, kind, text, remedy)


def add_trigger(builder, cause, snapshot=1, tid=-1, time=0, duration=0, function=""):
    annotate(builder, 4, "QQIIi", time, duration, CAUSES.index(cause), snapshot, tid, function)


def add_watched(builder, function, threshold, calls, fired, slowest):
    annotate(builder, 5, "6QI", threshold, calls, fired, slowest, 0, 0, 0, function)
