"""WHU-Infra3D's ways to split teaching from testing. Light enough to import for `--help`."""

from enum import StrEnum


class Protocol(StrEnum):
    IN_DOMAIN = "in-domain"  # every base set teaches, and every core set tests
    LEAVE_ONE_CITY_OUT = "leave-one-city-out"  # each core set is tested after the other cities' base sets
