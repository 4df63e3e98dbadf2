"""Reads a timeline by the rules of Perfetto's .proto files, and insists on each of those rules."""
import collections

Slice = collections.namedtuple("Slice", "start end depth name category arguments")
BEGIN, END, INSTANT = 1, 2, 3
BOOT_CLOCK = 6


def take_varint(data, position):
    value = shift = 0
    while data[position] & 0x80:
        value |= (data[position] & 0x7F) << shift
        position, shift = position + 1, shift + 7
    return value | data[position] << shift, position + 1


def fields(data):
    """Each field of a protobuf message: its number, and its integer or its bytes."""
    position = 0
    while position < len(data):
        tag, position = take_varint(data, position)
        value, position = take_varint(data, position)
        assert tag & 7 in (0, 2), "a wire type that these messages do not have"
        if tag & 7 == 2:
            assert position + value <= len(data)
            value, position = data[position : position + value], position + value
        yield tag >> 3, value


def message(data):
    return dict(fields(data))


def repeated(data, number):
    return [message(value) for field, value in fields(data) if field == number]


class Track:
    def __init__(self):
        self.pid = self.tid = self.name = self.parent = None
        self.slices, self.open, self.time = [], [], 0  # the slices are in the order of their starts

    def add(self, time, kind, name, category, arguments):
        assert time >= self.time
        self.time = time
        if kind == END:
            index = self.open.pop()
            self.slices[index] = self.slices[index]._replace(end=time)
            return
        self.slices.append(Slice(time, time, len(self.open), name, category, arguments))
        if kind == BEGIN:
            self.open.append(len(self.slices) - 1)

    @property
    def calls(self):
        return [item for item in self.slices if not item.category]


class Sequence:
    def __init__(self, defaults):
        self.clock, self.track = defaults[58], message(defaults[11])[11]
        self.names, self.time = {}, None

    def take_snapshot(self, data):
        clocks = {clock[1]: clock for clock in repeated(data, 1)}
        assert clocks[self.clock][3], "the sequence's clock is incremental"
        self.time = clocks[BOOT_CLOCK][2]

    def time_of(self, packet):
        if packet.get(58) == BOOT_CLOCK:
            return packet[8]
        self.time += packet[8]
        return self.time


class Timeline:
    def __init__(self, path):
        self.tracks, self.processes, self.sequences = {}, {}, {}
        for number, data in fields(path.read_bytes()):
            assert number == 1
            self._take_packet(message(data))
        assert not any(track.open for track in self.tracks.values())
        self.threads = {track.tid: track for track in self.tracks.values() if track.tid}

    def _take_packet(self, packet):
        assert packet[10], "every packet belongs to a sequence"
        if packet.get(13, 0) & 1:
            self.sequences[packet[10]] = Sequence(message(packet[59]))
        sequence = self.sequences.get(packet[10])
        if 6 in packet:
            sequence.take_snapshot(packet[6])
        if 60 in packet:
            self._describe(message(packet[60]))
        for entry in repeated(packet.get(12, b""), 2):
            assert entry[1] and entry[1] not in sequence.names
            sequence.names[entry[1]] = entry[2].decode()
        if 11 in packet:
            event = message(packet[11])
            self.tracks[event.get(11, sequence.track)].add(
                sequence.time_of(packet),
                event[9],
                sequence.names[event[10]] if 10 in event else event.get(23, b"").decode(),
                event.get(22, b"").decode(),
                {item[10].decode(): item[6].decode() for item in repeated(packet[11], 4)},
            )

    def _describe(self, descriptor):
        track = self.tracks.setdefault(descriptor[1], Track())
        if 3 in descriptor:
            process = message(descriptor[3])
            self.processes[process[1]] = process[6].decode()
        elif 4 in descriptor:
            thread = message(descriptor[4])
            track.pid, track.tid, track.name = thread[1], thread[2], thread.get(5, b"").decode()
        else:
            track.name, track.parent = descriptor[2].decode(), self.tracks[descriptor[5]]

    def marks(self, category):
        slices = (item for track in self.tracks.values() for item in track.slices)
        return [item for item in slices if item.category == category]
