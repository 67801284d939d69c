package dev.junco.chat

import android.content.Intent
import android.util.Log
import androidx.compose.ui.test.onNodeWithText
import androidx.compose.ui.test.performClick
import dev.junco.Backend
import dev.junco.SamplerConfig
import dev.junco.android.Junco
import dev.junco.android.toHardwareBuffer
import dev.junco.testing.Models
import kotlinx.coroutines.runBlocking
import org.junit.Before
import org.robolectric.shadows.ShadowLog
import java.io.File
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertNull
import kotlin.test.assertTrue

/** The GPU is whatever Vulkan driver the machine has, such as lavapipe. */
class PlacementTest : AppTestBase() {
    @Before
    fun startAsAndroidDoes() = Junco.install(application)

    /** The app's own libraries come first, and its Vulkan loader cannot be loaded. */
    private fun breakTheGpu() {
        val libraries = File(application.dataDir, "lib")
        libraries.mkdirs()
        File(libraries, "libvulkan.so.1").writeText("not a library")
        application.applicationInfo.nativeLibraryDir = libraries.path
    }

    private fun chatBriefly() {
        state.chat.sampler = SamplerConfig(temperature = 100.0, topK = 0, seed = 1)
        ask("Hello")
        await("some of the answer") { state.chat.current?.answer?.isEmpty() != true }
        state.chat.stop()
        awaitAnswer()
    }

    private fun tapBadge() = compose.onNodeWithText("B · ", substring = true).performClick()

    private fun benchmarkOn(device: String): String {
        val result = File(directory, "benchmark.txt")
        result.delete()
        val intent = Intent(application, MainActivity::class.java)
            .putExtra("benchmark", "tiny.gguf")
            .putExtra("device", device)
        launch(intent = intent)
        await("the result") { result.exists() && !state.benchmark.isRunning }
        if (state.benchmark.result != null) shoot("benchmark-on-$device")
        activity.pause().stop().destroy()
        return result.readText()
    }

    @Test
    fun `the choice of the GPU is remembered, and the badge says that it ran there`() {
        launchWith(Models.tiny to "tiny.gguf")
        assertNull(runBlocking { state.model.engine!!.createSharedBuffer(16) }.toHardwareBuffer())
        choose("Run on the GPU")
        killAndRestart()
        see(READY)
        chatBriefly()
        see("B · GPU")
        state.model.engine!!.assertRanOn(Backend.GPU)
        assertTrue(File(application.codeCacheDir, "junco").list()!!.isNotEmpty())
        tapBadge()
        see("Prefill: projections, attention, mlp, head")
        shoot("placement-gpu")
    }

    @Test
    fun `a fallback shows on the badge and in logcat, with its reason`() {
        breakTheGpu()
        launchWith(Models.tiny to "tiny.gguf")
        choose("Run on the GPU")
        await("the new engine") { state.model.engine?.info?.device == "gpu" }
        chatBriefly()
        see("B · CPU (fallback)")
        tap("Menu")
        shoot("fallback-menu")
        tap("Run on the GPU")
        tapBadge()
        see("Not on the GPU: ")
        shoot("placement-fallback")
        val row = ShadowLog.getLogsForTag("junco").single { it.msg.startsWith("prefill.mlp ran on cpu") }
        assertEquals(Log.WARN, row.type)
        assertContains(row.msg, "libvulkan.so.1")
    }

    @Test
    fun `the phone script's benchmark runs on the device that it names, or fails`() {
        push(Models.tiny, "tiny.gguf")
        assertContains(benchmarkOn("cpu"), "\nRan on: CPU\n")
        assertContains(benchmarkOn("gpu"), "\nRan on: GPU\n")
        assertContains(benchmarkOn("tpu"), Regex("^Failed: .*give cpu or gpu"))
        breakTheGpu()
        assertContains(benchmarkOn("gpu"), Regex("^Failed: .*\n.*ran on cpu.*not on gpu"))
        assertEquals(Place.CPU, AppState(application).model.place, "the script's choice is not remembered")
    }
}
