# R8 reads this from the jar. The native library finds these by name.
-keep class dev.junco.internal.Native {
    native <methods>;
    static void fail(int, byte[]);
}

# diagnostics() and the log name these.
-keepnames class dev.junco.JuncoException*
-keepnames class dev.junco.ModelSource*
