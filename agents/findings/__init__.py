"""Runs static analysers in the sandbox, and proves that their findings were fixed."""

from agents.findings.analysers import analyse
from agents.findings.evidence import gather_findings, remaining

__all__ = ["analyse", "gather_findings", "remaining"]
