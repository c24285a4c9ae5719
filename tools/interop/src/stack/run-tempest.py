"""Runs the network API tests of Tempest and neutron-tempest-plugin, and prints a line of JSON for each.

usage: run-tempest.py list | run-tempest.py WORKERS FILE_OF_TEST_NAMES
"""
import collections
import importlib
import json
import multiprocessing
import os
import pkgutil
import sys
import time
import unittest

SUITES = ('tempest.api.network', 'neutron_tempest_plugin.api')


def name_of(test):
    return test.id().partition('[')[0]


def all_tests():
    for suite in SUITES:
        for found in pkgutil.walk_packages(importlib.import_module(suite).__path__, suite + '.'):
            if found.name.rpartition('.')[2].startswith('test_'):
                for group in unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(found.name)):
                    yield from (test for test in group if type(test).__module__ == found.name)


class Outcomes(unittest.TestResult):
    """What befalls a class, before or after its tests, befalls each of them."""

    def __init__(self, tests):
        super().__init__()
        self.names = [name_of(test) for test in tests]
        self.since = time.time()

    def report(self, test, outcome, detail=''):
        seconds, self.since = round(time.time() - self.since, 1), time.time()
        for name in [name_of(test)] if isinstance(test, unittest.TestCase) else self.names:
            line = json.dumps({'name': name, 'outcome': outcome, 'seconds': seconds, 'detail': detail[-1500:]})
            os.write(1, f'{line}\n'.encode())  # one write, so that the workers' lines do not mix

    def addSuccess(self, test):
        self.report(test, 'passed')

    def addSkip(self, test, reason):
        self.report(test, 'skipped', reason)

    def addError(self, test, error):
        self.report(test, 'failed', self._exc_info_to_string(error, test))

    addFailure = addError


def run_class(name):
    unittest.TestSuite(classes[name]).run(Outcomes(classes[name]))


tests = {name_of(test): test for test in all_tests()}
if sys.argv[1] == 'list':
    print('\n'.join(tests))
else:
    classes = collections.defaultdict(list)
    with open(sys.argv[2]) as wanted:
        for name in wanted.read().splitlines():
            classes[type(tests[name]).__module__, type(tests[name]).__name__].append(tests[name])
    with multiprocessing.get_context('fork').Pool(int(sys.argv[1])) as pool:
        pool.map(run_class, classes, chunksize=1)
