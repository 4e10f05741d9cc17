"""The passes of `convnext` as numba kernels, with 32 days side by side in the vector registers.

Widths of 4 and 6 channels leave stock kernels nothing to vectorise over; a batch always does.
"""
