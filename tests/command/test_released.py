"""Files that a released auxcap made still open, and still give the JSON that they gave then."""
import json
import shlex
import shutil

from support.case import TOP, Case

RELEASED = TOP / "tests/released"


def differences(old, new, place=""):
    """Where `new` lacks a key or a value of `old`. New keys are no difference."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in ("next", "remedy") and isinstance(new.get(key), str):
                continue  # what is best to suggest may change
            if key in new:
                yield from differences(value, new[key], f"{place}.{key}")
            else:
                yield f"{place}.{key} is missing"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new)):
            yield from differences(*pair, f"{place}[{index}]")
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{place} was {old!r}, and is {new!r}"


def documents(text):
    """The JSON values in a text: `dump` writes one on each line."""
    text, decoder, values = text.strip(), json.JSONDecoder(), []
    while text:
        value, end = decoder.raw_decode(text)
        values.append(value)
        text = text[end:].lstrip()
    return values


class Released(Case):
    def test_each_command_gives_the_released_json(self):
        shutil.copytree(RELEASED / "inputs", self.scratch, dirs_exist_ok=True)
        lines = (RELEASED / "commands").read_text().splitlines()
        commands = dict(line.split(": ") for line in lines)
        self.assertEqual(set(commands), {path.stem for path in (RELEASED / "json").iterdir()})
        for name, command in commands.items():
            with self.subTest(name):
                old = documents((RELEASED / f"json/{name}.json").read_text())
                new = documents(self.auxcap(*shlex.split(command), "--json").stdout)
                self.assertEqual(list(differences(old, new)), [])

    def test_only_new_keys_are_allowed(self):
        old = {"a": [{"b": 1}]}
        self.assertEqual(list(differences(old, {"a": [{"b": 1, "c": 2}], "d": 3})), [])
        for new in ([{"b": 2}], [{"b": True}], [{"c": 1}], [], [{"b": 1}] * 2, None):
            self.assertEqual(len(list(differences(old, {"a": new}))), 1, new)
