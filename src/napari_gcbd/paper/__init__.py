"""GCBD as published (Chen, Chen, Chao and Yang, CVPR 2018). `method.py` has it in order."""
