package dev.junco.desktop

import dev.junco.Content
import dev.junco.internal.MediaInput
import dev.junco.internal.Platform
import java.nio.file.Files

internal class DesktopPlatform : Platform() {
    private val logger = System.getLogger("dev.junco")

    /** A library on `java.library.path` comes before the one in this jar. */
    override fun loadLibrary() {
        try {
            super.loadLibrary()
        } catch (missing: UnsatisfiedLinkError) {
            val system = "${System.getProperty("os.name")}-${System.getProperty("os.arch")}".lowercase()
            val packed = javaClass.getResourceAsStream("$system/${System.mapLibraryName(LIBRARY)}") ?: throw missing
            val folder = Files.createTempDirectory("junco") // which only this user can write to
            val file = folder.resolve(System.mapLibraryName(LIBRARY))
            try {
                packed.use { Files.copy(it, file) }
                System.load(file.toString())
            } finally {
                Files.deleteIfExists(file)
                Files.delete(folder)
            }
        }
    }

    /** Below the level that is printed by default: a failure reaches the caller as an exception. */
    override fun log(line: String, isWarning: Boolean) = logger.log(System.Logger.Level.DEBUG, line)

    override fun logFallback(line: String) = logger.log(System.Logger.Level.WARNING, line)

    override fun decodeImage(input: MediaInput, leastPixels: Int): Content.ImagePixels = decodeWithImageIo(input)

    override fun decodeAudio(input: MediaInput, take: (Content.AudioPcm) -> Unit) = decodeWithJavaSound(input, take)
}
