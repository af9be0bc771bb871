"""Passages labelled with signals of risk: how they were drawn, and what they teach."""
