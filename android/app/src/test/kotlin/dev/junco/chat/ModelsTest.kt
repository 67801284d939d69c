package dev.junco.chat

import android.app.job.JobInfo
import android.app.job.JobParameters
import android.app.job.JobScheduler
import android.app.job.JobService
import android.content.Intent
import android.net.NetworkCapabilities
import androidx.compose.ui.test.hasSetTextAction
import androidx.compose.ui.test.onAllNodesWithText
import androidx.compose.ui.test.onLast
import androidx.compose.ui.test.performClick
import androidx.compose.ui.test.performScrollTo
import androidx.compose.ui.test.performTextClearance
import dev.junco.store.ModelAlias
import dev.junco.testing.FileServer
import dev.junco.testing.Models
import org.robolectric.Robolectric
import org.robolectric.Shadows.shadowOf
import org.robolectric.util.ReflectionHelpers
import java.io.File
import java.util.concurrent.CountDownLatch
import kotlin.concurrent.thread
import kotlin.test.Test
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFalse
import kotlin.test.assertTrue

class ModelsTest : AppTestBase() {
    private val jobs get() = application.getSystemService(JobScheduler::class.java).allPendingJobs

    /** As Android does once the job's network is there. */
    private fun start(job: JobInfo): Pair<JobService, JobParameters> {
        val serviceClass = Class.forName(job.service.className).asSubclass(JobService::class.java)
        val service = Robolectric.buildService(serviceClass).create().get()
        val constructor = JobParameters::class.java.declaredConstructors.maxBy { it.parameterCount } // which is hidden
        val defaults = constructor.parameterTypes.map { ReflectionHelpers.defaultValueForType(it.name) }
        val parameters = constructor.newInstance(*defaults.toTypedArray()) as JobParameters
        ReflectionHelpers.setField(parameters, "jobId", job.id)
        ReflectionHelpers.setField(parameters, "extras", job.extras)
        assertTrue(service.onStartJob(parameters))
        return service to parameters
    }

    private fun get(address: String) {
        type(address)
        compose.onAllNodesWithText("Get").onLast().performScrollTo().performClick()
    }

    @Test
    fun `each file says how it is, and can be chosen or deleted`() {
        val whole = Models.smolLm.readBytes()
        File(directory, "half-pushed.gguf").writeBytes(whole.copyOf(90_000_000))
        File(directory, "login-page.gguf").writeText("<!DOCTYPE html><html></html>")
        launchWith(
            Models.gemma to "gemma-tiny.gguf",
            Models.mmproj to "mmproj-gemma-tiny.gguf",
            Models.smolLm to "SmolLM2-135M-Instruct-Q8_0.gguf",
        )
        val copy = thread {
            File(directory, "arriving.gguf").outputStream().use { out ->
                runCatching {
                    for (i in 0 until 1400) {
                        out.write(whole, i * 100_000, 100_000)
                        if (i > 500) Thread.sleep(100)
                    }
                }
            }
        }
        choose("Models")
        see("Copying · 5")
        see("Cut off · 90 MB of 145 MB")
        see("Damaged")
        see("text, photos and voice")
        see("image and audio encoders")
        shoot("models")
        copy.interrupt()

        tap("Delete login-page.gguf")
        shoot("delete-model")
        tap("Delete")
        await("the deletion") { !shows("login-page.gguf") }
        assertFalse(File(directory, "login-page.gguf").exists())
        tap("SmolLM2-135M-Instruct-Q8_0.gguf")
        await("the other model") { state.model.engine?.model?.architecture == "llama" }
        killAndRestart()
        await("the same model") { state.model.engine?.model?.architecture == "llama" }
    }

    @Test
    fun `a download waits for Wi-Fi, is stopped by Android, carries on with the app gone, and opens`() =
        FileServer(Models.tiny.readBytes()).use { server ->
            launch()
            tap("Download or import one")
            shoot("models-empty")
            get("nonsense")
            see("is not a web address")
            shoot("bad-address")
            tap("OK")
            compose.onNode(hasSetTextAction()).performTextClearance()
            get(server.url("tiny.gguf"))
            see("Waiting for a network")
            await("the job") { jobs.isNotEmpty() }
            val job = jobs.single()
            assertTrue(job.isUserInitiated)
            assertTrue(job.requiredNetwork!!.hasCapability(NetworkCapabilities.NET_CAPABILITY_NOT_METERED))

            val hangUp = CountDownLatch(1)
            server.script += {
                serve(sent = 600_000)
                hangUp.await()
            }
            val (service, parameters) = start(job)
            see("Downloading · 1 MB of")
            reconfigure("+night")
            see("Downloading · 1 MB of")
            shoot("downloading-dark")
            assertTrue(service.onStopJob(parameters))
            hangUp.countDown()
            see("Retry")

            activity.pause().stop().destroy()
            val second = shadowOf(start(job).first)
            await("the job's end") { second.isJobFinished }
            assertFalse(second.isRescheduleNeeded)
            assertEquals("bytes=600000-", server.requests.last()["range"])
            launch()
            see(READY)
        }

    @Test
    fun `every alias is offered until its files are there`() {
        val alias = ModelAlias.named("gemma4:e2b-litertlm")
        launch()
        tap("Download or import one")
        for (offer in ModelAlias.all) see(offer.title)
        Models.run("${Models.checkout}/build/tests/write_hollow_litertlm", File(directory, alias.model.name).path)
        see("· text through LiteRT-LM")
        assertFalse(shows(alias.title))
    }

    @Test
    fun `a file is imported`() {
        launch()
        tap("Download or import one")
        tap("Import a file")
        pick(Models.tiny)
        see("In use")
        assertEquals(Models.tiny.length(), File(directory, Models.tiny.name).length())
    }

    @Test
    fun `the benchmark's result can be shared`() {
        launchWith(Models.smolLm to "SmolLM2-135M-Instruct-Q8_0.gguf")
        choose("Benchmark")
        shoot("benchmark-ready")
        tap("Run")
        await("some progress") { state.benchmark.progress > 0.3 }
        shoot("benchmark-running")
        see("Run again")
        shoot("benchmark")
        tap("Share")
        val start = Regex("^Prefill: [1-9][\\d.]+ tokens/s\nDecode: [1-9][\\d.]+ tokens/s\nModel: SmolLM2")
        assertContains(sharedText(), start)
    }

    @Test
    fun `the phone script's intent leaves a result or a failure in a file`() {
        push(Models.gemma, "a.gguf")
        push(Models.tiny)
        val outcomes = mapOf(
            Models.tiny.name to "Model: ${Models.tiny.name}",
            "none.gguf" to "Failed: There is no whole model",
        )
        val result = File(directory, "benchmark.txt")
        for ((name, words) in outcomes) {
            result.delete()
            launch(intent = Intent(application, MainActivity::class.java).putExtra("benchmark", name))
            await("the result") { result.exists() && !state.benchmark.isRunning }
            assertContains(result.readText(), words)
            activity.pause().stop().destroy()
        }
    }
}
