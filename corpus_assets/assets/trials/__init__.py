"""The assets of trials. They are in no recipe's graph, so that no build starts one."""
