package dev.junco.chat

import android.content.ComponentCallbacks2
import android.content.ContentProvider
import android.content.pm.ApplicationInfo
import android.graphics.Bitmap
import android.graphics.Color
import android.media.MediaFormat
import android.net.Uri
import android.os.ParcelFileDescriptor
import android.os.PowerManager
import dev.junco.Content
import dev.junco.Contents
import dev.junco.Engine
import dev.junco.EngineConfig
import dev.junco.JuncoException
import dev.junco.ModelSource
import dev.junco.PixelFormat
import dev.junco.ReplyConfig
import dev.junco.android.asset
import dev.junco.android.of
import dev.junco.testing.Models
import dev.junco.testing.assertRefused
import dev.junco.testing.bytes
import dev.junco.testing.chirp
import dev.junco.testing.withOrientation
import kotlinx.coroutines.runBlocking
import org.junit.Before
import org.junit.runner.RunWith
import org.robolectric.Robolectric
import org.robolectric.RobolectricTestRunner
import org.robolectric.RuntimeEnvironment
import org.robolectric.Shadows.shadowOf
import org.robolectric.shadows.ShadowLog
import org.robolectric.shadows.ShadowMediaExtractor
import org.robolectric.shadows.util.DataSource
import java.io.ByteArrayOutputStream
import java.io.File
import java.nio.ByteBuffer
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertContentEquals
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

/** junco-android, as an app sees it. */
@RunWith(RobolectricTestRunner::class)
class LibraryTest {
    private val application = RuntimeEnvironment.getApplication()
    private val logcat get() = ShadowLog.getLogsForTag("junco").joinToString("\n") { it.msg }

    @Before
    fun startAsAndroidDoes() {
        val provider = application.packageManager.resolveContentProvider("dev.junco.chat.junco", 0)!!
        val providerClass = Class.forName(provider.name).asSubclass(ContentProvider::class.java)
        Robolectric.buildContentProvider(providerClass).create(provider)
    }

    private fun withGemma(model: ModelSource = ModelSource.Path(Models.gemma), block: suspend (Engine) -> Unit) =
        runBlocking {
            Engine(EngineConfig(model, ModelSource.Path(Models.mmproj))).use { engine ->
                engine.initialize()
                block(engine)
            }
        }

    private suspend fun Engine.logitsAfter(part: Content) = createConversation().use {
        it.sendMessage(Contents.of(part), ReplyConfig(maxTokens = 1))
        it.logits()
    }

    private fun Bitmap.encode(format: Bitmap.CompressFormat): ByteArray {
        val out = ByteArrayOutputStream()
        compress(format, 100, out)
        return out.toByteArray()
    }

    /** Whole blocks of grey, which a JPEG keeps exactly. */
    private fun blackAndWhiteJpeg(width: Int, height: Int, isBlack: (x: Int, y: Int) -> Boolean): ByteArray {
        val colors = IntArray(width * height) { if (isBlack(it % width, it / width)) Color.BLACK else Color.WHITE }
        return Bitmap.createBitmap(colors, width, height, Bitmap.Config.ARGB_8888).encode(Bitmap.CompressFormat.JPEG)
    }

    @Test
    fun `a model opens from a URI or a descriptor, and a refusal has its remedy`() {
        val descriptor = ParcelFileDescriptor.open(Models.gemma, ParcelFileDescriptor.MODE_READ_ONLY)
        for (source in listOf(ModelSource.of(application, Uri.fromFile(Models.gemma)), ModelSource.of(descriptor))) {
            withGemma(source) { assertEquals(272, it.logitsAfter(Content.Text("a")).size) }
        }
        assertRefused<JuncoException.Io>("pick it again") {
            withGemma(ModelSource.of(application, Uri.parse("content://gone/1"))) {}
        }
        assertRefused<JuncoException.Io>("noCompress") {
            withGemma(ModelSource.asset(application, "none.gguf")) {}
        }
    }

    @Test
    fun `logcat has figures and the largeHeap warning, but no prompt`() {
        assertEquals(0, application.applicationInfo.flags and ApplicationInfo.FLAG_LARGE_HEAP)
        withGemma { it.logitsAfter(Content.Text("secret")) }
        assertTrue("generatedTokens=1" in logcat && "largeHeap" !in logcat && "secret" !in logcat, logcat)
        application.applicationInfo.flags = application.applicationInfo.flags or ApplicationInfo.FLAG_LARGE_HEAP
        withGemma { assertContains(it.diagnostics(), "Android API 35") }
        assertContains(logcat, "largeHeap")
    }

    @Test
    fun `low memory and heat reach the engine`() = withGemma { engine ->
        application.onTrimMemory(ComponentCallbacks2.TRIM_MEMORY_UI_HIDDEN - 1)
        await("the release") { "released the encoders" in logcat }
        application.onTrimMemory(ComponentCallbacks2.TRIM_MEMORY_BACKGROUND)
        val least = engine.plan().smallestBudgetBytes
        await("the least budget") { engine.memory().budgetBytes == least }
        assertFalse(engine.heat().isSustained)
        val power = application.getSystemService(PowerManager::class.java)
        shadowOf(power).setCurrentThermalStatus(PowerManager.THERMAL_STATUS_SEVERE)
        await("pacing") { engine.heat().isSustained }
    }

    @Test
    fun `Android's decoder gives the pixels, over white and upright`() = withGemma { engine ->
        val colors = intArrayOf(Color.RED, Color.TRANSPARENT, Color.BLUE, Color.rgb(1, 2, 3))
        val png = Bitmap.createBitmap(colors, 2, 2, Bitmap.Config.ARGB_8888).encode(Bitmap.CompressFormat.PNG)
        val rgb = ByteBuffer.wrap(byteArrayOf(-1, 0, 0, -1, -1, -1, 0, 0, -1, 1, 2, 3))
        val expected = engine.logitsAfter(Content.ImagePixels(rgb, 2, 2, PixelFormat.RGB, maxTokens = 70))
        assertContentEquals(expected, engine.logitsAfter(Content.ImageBytes(png, 70)))
        val file = File(application.cacheDir, "a").apply { writeBytes(png) }
        assertContentEquals(expected, engine.logitsAfter(Content.ImageFile(file.path, 70)))

        // These are large enough to be decoded at half their size.
        val upright = blackAndWhiteJpeg(960, 1600) { _, y -> y < 800 }
        val onItsSide = withOrientation(blackAndWhiteJpeg(1600, 960) { x, _ -> x < 800 }, 6)
        assertContentEquals(
            engine.logitsAfter(Content.ImageBytes(upright, 70)),
            engine.logitsAfter(Content.ImageBytes(onItsSide, 70)),
        )
        assertRefused<JuncoException.Format>("JPEG or PNG") { engine.logitsAfter(Content.ImageBytes(png.copyOf(30))) }
    }

    /** Robolectric's codec is a fake that passes its input on, so this covers only the loop around it. */
    @Test
    fun `other audio goes through MediaCodec`() = withGemma { engine ->
        val file = File(application.cacheDir, "clip.m4a").apply { writeText("not a WAV at all") }
        assertRefused<JuncoException.Format>("no audio track") { engine.logitsAfter(Content.AudioFile(file.path)) }
        val samples = chirp(3000)
        ShadowMediaExtractor.addTrack(
            DataSource.toDataSource(file.path),
            MediaFormat.createAudioFormat(MediaFormat.MIMETYPE_AUDIO_AAC, 22_050, 2),
            samples.bytes(),
        )
        assertContentEquals(
            engine.logitsAfter(Content.AudioPcm(samples, 22_050, 2)),
            engine.logitsAfter(Content.AudioFile(file.path)),
        )
    }
}
