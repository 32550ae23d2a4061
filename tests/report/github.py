"""What GitHub's code scanning demands of a SARIF file, by its page on SARIF support."""

import re


def check_location(test, location):
    physical = location["physicalLocation"]
    test.assertRegex(physical["artifactLocation"]["uri"], r"^(?!/)([\w/.~-]|%[0-9A-F]{2})+$")
    for key in "startLine", "startColumn", "endLine", "endColumn":
        test.assertGreaterEqual(physical["region"][key], 1)


def check_sarif(test, log):
    test.assertEqual(log["version"], "2.1.0")
    test.assertTrue(log["$schema"])
    (run,) = log["runs"]
    for invocation in run["invocations"]:
        test.assertIs(invocation["executionSuccessful"], True)
        test.assertNotIn("error", [n["level"] for n in invocation["toolExecutionNotifications"]])
    rules = run["tool"]["driver"]["rules"]
    for rule in rules:
        for key in "shortDescription", "fullDescription", "help":
            test.assertTrue(re.fullmatch(".{1,1000}", rule[key]["text"]), rule)
    test.assertLessEqual(len(run["results"]), 25000)
    for result in run["results"]:
        test.assertEqual(rules[result["ruleIndex"]]["id"], result["ruleId"])
        test.assertTrue(result["message"]["text"] and result["partialFingerprints"])
        (location,) = result["locations"]
        check_location(test, location)
        flows = result.get("codeFlows", [])
        test.assertEqual(len(flows), len(result.get("stacks", [])))
        for flow in flows:
            (thread,) = flow["threadFlows"]
            test.assertIn(len(thread["locations"]), range(1, 1001))
            for step in thread["locations"]:
                check_location(test, step["location"])
