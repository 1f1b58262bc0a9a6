"""Reads CI logs, test reports and analysers' reports into failures and findings, with no model."""
