package dev.junco

import dev.junco.internal.MediaInput
import dev.junco.internal.Platform
import dev.junco.testing.Models
import dev.junco.testing.assertRefused
import dev.junco.testing.bytes
import dev.junco.testing.chirp
import dev.junco.testing.wav
import dev.junco.testing.withOrientation
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.emptyFlow
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.toList
import org.junit.Rule
import org.junit.rules.TemporaryFolder
import java.awt.image.BufferedImage
import java.io.ByteArrayOutputStream
import java.io.File
import java.nio.ByteBuffer
import javax.imageio.ImageIO
import javax.sound.sampled.AudioFileFormat
import javax.sound.sampled.AudioSystem
import kotlin.math.abs
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertFalse
import kotlin.test.assertTrue

class MediaTest {
    @get:Rule val folder = TemporaryFolder()

    private fun file(bytes: ByteArray): File {
        val name = "é ${folder.root.list()!!.size}"
        return File(folder.root, name).apply { writeBytes(bytes) }
    }

    private fun picture(format: String, type: Int = BufferedImage.TYPE_INT_RGB, seed: Int = 1): ByteArray {
        val image = BufferedImage(48, 32, type)
        val random = Random(seed)
        val blocks = List(6) { random.nextInt() }
        for (i in 0 until 48 * 32) image.setRGB(i % 48, i / 48, blocks[i % 48 / 16 + i / 48 / 16 * 3])
        val out = ByteArrayOutputStream()
        check(ImageIO.write(image, format, out))
        return out.toByteArray()
    }

    /** The logits after the message, in which any changed sample shows. */
    private suspend fun Engine.logitsAfter(vararg parts: Content) = createConversation().use {
        it.sendMessage(Contents.of(*parts), tokens(1))
        it.logits()
    }

    @Test
    fun `a message of mixed media gives the command's tokens`() = withEngine(gemmaConfig()) { engine ->
        val (first, second) = listOf(picture("png"), picture("png", seed = 2))
        val clip = wav(chirp(20_000).bytes())
        val contents = Contents.of(
            Content.ImageFile(file(first).path, 70),
            Content.AudioBytes(clip),
            Content.ImageBytes(second, 70),
            Content.AudioFile(file(clip).path),
            Content.Text("Compare 🐦"),
        )
        val events = engine.createConversation().sendMessageAsync(contents, tokens(16)).toList()
        val encoders = arrayOf("--mmproj", Models.mmproj.path, "--image-tokens", "70")
        val media = arrayOf("--image", file(first).path, "--audio", file(clip).path) +
            arrayOf("--image", file(second).path, "--audio", file(clip).path)
        assertEquals(commandsIds(Models.gemma, 16, *encoders, *media, "-p", "Compare 🐦"), events.ids())
        assertEquals(
            ReplyEvent.Encoded(events.stats.imageTokens, events.stats.audioTokens),
            events.filterIsInstance<ReplyEvent.Encoded>().last(),
        )
        assertTrue(events.stats.imageTokens in 100..140 && events.stats.audioTokens in 60..64, "${events.stats}")
        val afterFirst = engine.logitsAfter(Content.ImageBytes(first, 70))
        val afterSecond = engine.logitsAfter(Content.ImageBytes(second, 70))
        assertFalse(afterFirst.contentEquals(afterSecond))
    }

    @Test
    fun `images decode to the pixels that the command gets`() {
        val types = listOf(
            BufferedImage.TYPE_INT_ARGB,
            BufferedImage.TYPE_BYTE_GRAY,
            BufferedImage.TYPE_USHORT_GRAY,
            BufferedImage.TYPE_BYTE_INDEXED,
        )
        val turned = (1..8).map { withOrientation(picture("jpeg"), it) }
        val files = types.map { picture("png", it) } + picture("jpeg", BufferedImage.TYPE_BYTE_GRAY) + turned
        for ((index, bytes) in files.withIndex()) {
            val output = Models.run("${Models.checkout}/build/tests/decode_media", "image", file(bytes).path)
            val (height, width, channels) = output.decodeToString().substringBefore('\n').split(" ").map(String::toInt)
            val image = Platform.current.decodeImage(MediaInput(null, bytes, "image"), 1)
            assertEquals(width to height, image.width to image.height, "file $index")
            val worst = output.takeLast(height * width * channels).withIndex().maxOf { (i, byte) ->
                abs(byte.toUByte().toInt() - image.pixels.get(i / channels * 4 + i % channels).toUByte().toInt())
            }
            assertTrue(worst <= 1, "file $index differs by $worst")
        }
    }

    @Test
    fun `pixels and samples may lie anywhere in any buffer`() = withEngine(gemmaConfig()) { engine ->
        val rgb = Random(3).nextBytes(10 * 7 * 3)
        val padded = ByteBuffer.allocateDirect(5 + 7 * 32).apply {
            rgb.asList().chunked(30).forEachIndexed { y, row -> position(5 + 32 * y).put(row.toByteArray()) }
        }
        assertContentEquals(
            engine.logitsAfter(Content.ImagePixels(ByteBuffer.wrap(rgb), 10, 7, PixelFormat.RGB, maxTokens = 70)),
            engine.logitsAfter(Content.ImagePixels(padded.position(5), 10, 7, PixelFormat.RGB, 32, maxTokens = 70)),
        )
        val samples = chirp(4000)
        val odd = ByteBuffer.allocateDirect(8001).position(1).put(samples.bytes()).position(1)
        val aiff = ByteArrayOutputStream()
        val sound = AudioSystem.getAudioInputStream(wav(samples.bytes()).inputStream())
        AudioSystem.write(sound, AudioFileFormat.Type.AIFF, aiff)
        val clips = listOf(
            Content.AudioPcm(samples),
            Content.AudioPcm(odd, SampleFormat.SHORT),
            Content.AudioBytes(aiff.toByteArray()),
        )
        for (clip in clips) {
            assertContentEquals(engine.logitsAfter(Content.AudioBytes(wav(samples.bytes()))), engine.logitsAfter(clip))
        }
    }

    @Test
    fun `live audio is read while it arrives, and gives the bits of the whole clip`() =
        withEngine(gemmaConfig()) { engine ->
            val samples = chirp(64_000)
            val microphone = flow {
                for (piece in samples.asList().chunked(1600)) {
                    emit(piece.toShortArray())
                    delay(15)
                }
            }
            val conversation = engine.createConversation()
            val contents = Contents.of(Content.Text("Hear"), Content.LiveAudio(microphone), Content.Text("this"))
            val stats = conversation.sendMessage(contents, tokens(1)).stats
            assertTrue(stats.cachedTokens > 50, "$stats")
            assertContentEquals(
                engine.logitsAfter(Content.Text("Hear"), Content.AudioPcm(samples), Content.Text("this")),
                conversation.logits(),
            )
        }

    @Test
    fun `a recording that fails, is empty or is cancelled adds nothing`() = withEngine(gemmaConfig()) { engine ->
        val conversation = engine.createConversation()
        suspend fun hear(then: suspend () -> Unit): Reply {
            val microphone = flow {
                emit(chirp(9000))
                delay(50)
                then()
            }
            return conversation.sendMessage(Contents.of(Content.LiveAudio(microphone)))
        }
        assertFailsWith<ArithmeticException> { hear { throw ArithmeticException() } }
        val cancelled = hear {
            conversation.cancelProcess()
            awaitCancellation()
        }
        assertEquals(FinishReason.CANCELLED, cancelled.stats.finishReason)
        assertRefused<JuncoException.BadArgument>("no samples") {
            conversation.sendMessage(Contents.of(Content.LiveAudio(emptyFlow())))
        }
        conversation.sendMessage("a", tokens(1))
        assertContentEquals(engine.logitsAfter(Content.Text("a")), conversation.logits())
    }

    @Test
    fun `bad media are refused by name`() = withEngine(gemmaConfig()) { engine ->
        val huge = picture("png").also { ByteBuffer.wrap(it).putInt(16, 40_000).putInt(20, 40_000) }
        assertRefused<JuncoException.Io>("'/no/photo.jpg'") { engine.logitsAfter(Content.ImageFile("/no/photo.jpg")) }
        assertRefused<JuncoException.Io>("cannot read") { engine.logitsAfter(Content.AudioFile(folder.root.path)) }
        assertRefused<JuncoException.Unsupported>("JPEG or PNG") {
            engine.logitsAfter(Content.ImageBytes(ByteArray(0)))
        }
        assertRefused<JuncoException.Unsupported>("WAV") { engine.logitsAfter(Content.AudioBytes(picture("png"))) }
        assertRefused<JuncoException.Limit>("scale it down") { engine.logitsAfter(Content.ImageBytes(huge)) }
        for (whole in listOf(picture("png"), picture("jpeg"))) {
            assertRefused<JuncoException.Format>("damaged") {
                engine.logitsAfter(Content.ImageBytes(whole.copyOf(whole.size - 40)))
            }
        }
        assertRefused<JuncoException.Format>("no sound") { engine.logitsAfter(Content.AudioBytes(wav(ByteArray(0)))) }
        assertRefused<JuncoException.BadArgument>("needs 400 bytes") {
            Content.ImagePixels(ByteBuffer.allocateDirect(399), 10, 10)
        }
        assertRefused<JuncoException.BadArgument>("stride") {
            Content.ImagePixels(ByteBuffer.allocateDirect(400), width = 1 shl 30, height = 1)
        }
        assertRefused<JuncoException.BadArgument>("whole frames") { Content.AudioPcm(ShortArray(3), channels = 2) }
        assertRefused<JuncoException.BadArgument>("70 to 1120") { Content.ImageFile("a", maxTokens = 5) }
    }
}
