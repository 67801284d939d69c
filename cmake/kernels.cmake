# Chooses the kernel files of the target architecture and gives each its instruction set.
