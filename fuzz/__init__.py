"""The search: the generator of scenarios, the engines that drive it, and campaigns."""
