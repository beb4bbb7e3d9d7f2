"""Printed text as a source of facts."""
