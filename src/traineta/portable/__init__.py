"""All that must also run in a script's own Python, which may lack traineta and NumPy.

It needs Python 3.9 and the standard library alone. Its imports are relative, since `traineta run`
loads it there under another name, beside any traineta that the script has.
"""
