"""CheXpercept (Choi et al., arXiv 2606.21020): from seeing a lesion, to outlining it, to describing it."""
