package dev.junco.internal

import dev.junco.Content
import dev.junco.JuncoException
import java.io.File
import java.io.InputStream
import java.util.ServiceLoader

@RequiresOptIn("This joins junco's own artifacts, and may change in any version.")
@Retention(AnnotationRetention.BINARY)
public annotation class InternalJuncoApi

/** What differs between Android and a desktop. junco-android and junco-jvm each offer a subclass as a service. */
@InternalJuncoApi
public open class Platform {
    /** For bug reports. */
    public open val description: String
        get() = listOf("os.name", "os.version", "os.arch", "java.vm.name", "java.version")
            .joinToString(" ", transform = System::getProperty)

    /** Whether the user can see what the process is doing. */
    public open val isInFront: Boolean get() = true

    /** Where verdicts on devices are kept by default. Null leaves that to the native library. */
    public open val cacheDir: String? get() = null

    /** Searched for the libraries of devices, after the caller's own folders. */
    public open val libraryDirs: List<String> get() = emptyList()

    public open fun loadLibrary(): Unit = System.loadLibrary(LIBRARY)

    /** No `line` holds a user's text. */
    public open fun log(line: String, isWarning: Boolean) {}

    /** A warning of which no exception tells the caller. */
    public open fun logFallback(line: String): Unit = log(line, isWarning = true)

    public open fun beginSection(name: String) {}

    public open fun endSection() {}

    /** Upright, and as small as is convenient so long as it keeps `leastPixels`. */
    public open fun decodeImage(input: MediaInput, leastPixels: Int): Content.ImagePixels = throw lacksDecoder(input)

    /** Passes a clip that is not a WAV on in pieces, each of which is dead once `take` returns. */
    public open fun decodeAudio(input: MediaInput, take: (Content.AudioPcm) -> Unit): Unit = throw lacksDecoder(input)

    /** Tells the listener how things stand, and then of each change until the result is closed. */
    public open fun watch(listener: Listener): AutoCloseable = AutoCloseable {}

    private fun lacksDecoder(input: MediaInput) = JuncoException.Unsupported(
        "junco-core cannot decode ${input.name}; depend on junco-android or junco-jvm instead",
    )

    /** Its functions return at once. */
    public interface Listener {
        public fun onVisibility(visibility: Visibility)

        public fun onLowMemory()

        /** One of `PowerManager.THERMAL_STATUS_*`. */
        public fun onThermalStatus(status: Int)
    }

    public enum class Visibility { VISIBLE, HIDDEN, CACHED }

    public companion object {
        public const val LIBRARY: String = "junco_jni"

        // R8 turns exactly this form into a plain constructor call.
        public val current: Platform by lazy {
            val services = ServiceLoader.load(Platform::class.java, Platform::class.java.classLoader).iterator()
            if (services.hasNext()) services.next() else Platform()
        }
    }
}

/** An encoded image or clip: one of `file` and `bytes`. */
@InternalJuncoApi
public class MediaInput internal constructor(public val file: File?, public val bytes: ByteArray?, kind: String) {
    /** For errors. */
    public val name: String = if (file != null) "'$file'" else "the $kind's bytes"

    public fun open(): InputStream = file?.inputStream()?.buffered() ?: bytes!!.inputStream()
}

internal inline fun <T> trace(name: String, block: () -> T): T {
    Platform.current.beginSection("junco $name")
    try {
        return block()
    } finally {
        Platform.current.endSection()
    }
}
