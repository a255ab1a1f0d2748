"""Formulas that give the results of many fits from one factorisation."""
