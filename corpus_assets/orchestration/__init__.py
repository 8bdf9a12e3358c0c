"""Dagster: assets, job and runs. Nothing else imports Dagster."""
