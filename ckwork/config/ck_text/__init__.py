"""CK's C++ text, in and out. Pasted text is only ever read: no compiler or interpreter sees it.

Reading goes tokens -> preprocessor -> declarations -> scope -> arguments -> params, and reader.py joins them up.
"""
