"""What a case is (`strategies.ir`) and the Hypothesis strategies that draw one."""
