"""Which methods are better, over several datasets or on one."""
