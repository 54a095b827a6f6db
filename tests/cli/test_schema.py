"""The JSON Schema for editors agrees with the reader."""

import json
import re

import jsonschema
import yaml
from policy_support import SOURCE, PolicyTest

SCHEMA = json.loads((SOURCE / "policy/schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)


class Schema(PolicyTest):
    def test_it_has_the_readers_keys(self):
        top, shared = SCHEMA["properties"], SCHEMA["$defs"]
        places = {name + ": {%s}": top[name] for name in ("files", "env", "network", "limits")}
        places["%s"] = SCHEMA
        places["credentials: {a: {%s}}"] = top["credentials"]["additionalProperties"]
        places["files: {deny: [{%s}]}"] = shared["restriction"]["anyOf"][1]
        places["network: {allow: [{%s}]}"] = shared["destination"]["anyOf"][1]
        for text, schema in places.items():
            known = re.search("use one of: (.*)", self.refused(*self.policy(text % "zzzz: 1")))[1]
            self.assertCountEqual(schema["properties"], known.split(", "))
            self.assertIs(schema["additionalProperties"], False)

    def test_it_accepts_what_is_shipped(self):
        VALIDATOR.check_schema(SCHEMA)
        for path in SOURCE.glob("policy/**/*.yaml"):
            VALIDATOR.validate(yaml.safe_load(path.read_text()))

    def test_both_accept_the_same_shapes(self):
        for is_valid, texts in {
            True: ["files:", "extends: node", "home: kept", "files: {read: a, write: [b]}",
                   "files: {deny: {path: a, except: a/b}}", "env: {set: {A: 1, B: true, C: ''}}",
                   "network: {listen: [80, 90-99]}", "network: {allow: {host: a.example}}",
                   "network: {unlisted: ask}", "limits: {timeout: 5, cpus: 0.5, memory: 1G}"],
            False: ["home: old", "home: [real]", "files: [a]", "files: {read: ['']}", "files: {read: [[a]]}",
                    "files: {read: [{path: a}]}", "files: {deny: [{except: a}]}", "env: {set: [A]}",
                    "env: {set: {A: [b]}}", "network: {allow: [{requests: GET /}]}",
                    "network: {allow: [{host: a.example, credential: a}]}", "credentials: {a: {}}",
                    "limits: {pids: [1]}", "network: {unlisted: allow}", "network: {unlisted: [ask]}"],
        }.items():
            for text in texts:
                with self.subTest(text):
                    self.assertEqual(self.bpfsbx("check", *self.policy(text)).returncode == 0, is_valid)
                    self.assertEqual(VALIDATOR.is_valid(yaml.safe_load("version: 1\n" + text)), is_valid)
