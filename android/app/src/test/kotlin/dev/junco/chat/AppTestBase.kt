package dev.junco.chat

import android.app.Activity
import android.app.ActivityManager
import android.content.Intent
import android.content.pm.PackageManager
import android.graphics.Bitmap
import android.graphics.Canvas
import android.graphics.Color
import android.net.Uri
import android.os.Bundle
import android.os.Looper
import android.view.WindowManager
import android.view.inspector.WindowInspector
import androidx.compose.ui.test.ExperimentalTestApi
import androidx.compose.ui.test.hasContentDescription
import androidx.compose.ui.test.hasSetTextAction
import androidx.compose.ui.test.hasText
import androidx.compose.ui.test.isEnabled
import androidx.compose.ui.test.junit4.createEmptyComposeRule
import androidx.compose.ui.test.onFirst
import androidx.compose.ui.test.performClick
import androidx.compose.ui.test.performScrollTo
import androidx.compose.ui.test.performTextInput
import dev.junco.SamplerConfig
import kotlinx.coroutines.test.StandardTestDispatcher
import org.junit.After
import org.junit.Before
import org.junit.Rule
import org.junit.runner.RunWith
import org.robolectric.Robolectric
import org.robolectric.RobolectricTestRunner
import org.robolectric.RuntimeEnvironment
import org.robolectric.Shadows.shadowOf
import org.robolectric.android.controller.ActivityController
import java.io.File
import java.time.Duration
import kotlin.test.fail

/** The end of the badge of a model that is loaded and has not run yet, after its MB or GB. */
const val READY = "B · ready"

fun await(what: String, condition: () -> Boolean) {
    val deadline = System.nanoTime() + 60_000_000_000
    while (!condition()) {
        if (System.nanoTime() > deadline) fail("never came: $what")
        Thread.sleep(10)
        shadowOf(Looper.getMainLooper()).idleFor(Duration.ofMillis(30))
    }
}

/** Drives the app as a user would, over the real native library. */
@RunWith(RobolectricTestRunner::class)
abstract class AppTestBase {
    // With the default dispatcher, an effect that returns from another thread recomposes on that thread.
    @OptIn(ExperimentalTestApi::class)
    @get:Rule
    val compose = createEmptyComposeRule(effectContext = StandardTestDispatcher())

    val application get() = RuntimeEnvironment.getApplication() as ChatApplication
    val state get() = application.appState
    val directory: File get() = application.getExternalFilesDir(null)!!
    lateinit var activity: ActivityController<MainActivity>

    @Before
    fun describeThePhone() {
        val memory = ActivityManager.MemoryInfo().apply { totalMem = 8L shl 30 }
        shadowOf(application.getSystemService(ActivityManager::class.java)).setMemoryInfo(memory)
        val info = application.packageManager.getPackageInfo(application.packageName, PackageManager.GET_PERMISSIONS)
        shadowOf(application).grantPermissions(*info.requestedPermissions!!)
    }

    @After
    fun end() {
        application.state?.close()
    }

    fun push(model: File, name: String = model.name) = model.copyTo(File(directory, name))

    fun launch(saved: Bundle? = null, intent: Intent? = null) {
        activity = Robolectric.buildActivity(MainActivity::class.java, intent)
        if (saved == null) activity.setup() else activity.setup(saved)
        state.chat.sampler = SamplerConfig(temperature = 0.0)
    }

    fun launchWith(vararg models: Pair<File, String>) {
        for ((model, name) in models) push(model, name)
        launch()
        see(READY)
    }

    fun reconfigure(qualifiers: String) {
        RuntimeEnvironment.setQualifiers(qualifiers)
        activity.recreate()
    }

    /** Nothing gets the chance to write: the files are put back as they were, and only the saved state survives. */
    fun killAndRestart() {
        val saved = Bundle()
        val files = application.filesDir.walk()
            .filter(File::isFile)
            .mapNotNull { file -> runCatching { file to file.readBytes() }.getOrNull() }
            .toList()
        activity.pause().stop().saveInstanceState(saved).destroy()
        state.close()
        await("the work's end") { state.chat.current == null }
        application.filesDir.deleteRecursively()
        for ((file, bytes) in files) {
            file.parentFile!!.mkdirs()
            file.writeBytes(bytes)
        }
        application.state = null
        launch(saved)
    }

    fun shows(text: String): Boolean {
        val nodes = compose.onAllNodes(hasText(text, substring = true) or hasContentDescription(text))
        return nodes.fetchSemanticsNodes().isNotEmpty()
    }

    fun see(text: String) = await(text) { shows(text) }

    fun tap(name: String) {
        val nodes = compose.onAllNodes((hasText(name) or hasContentDescription(name)) and isEnabled())
        await("the button $name") { nodes.fetchSemanticsNodes().isNotEmpty() }
        runCatching { nodes.onFirst().performScrollTo() } // which most need not, and cannot
        nodes.onFirst().performClick()
    }

    fun choose(item: String) {
        tap("Menu")
        tap(item)
    }

    fun type(text: String) = compose.onNode(hasSetTextAction()).performTextInput(text)

    fun ask(question: String) {
        type(question)
        tap("Send")
    }

    fun awaitAnswer(): Exchange {
        await("the answer's end") { state.chat.current == null }
        return state.chat.exchanges!!.last()
    }

    fun sharedText(): String {
        val chooser = shadowOf(application).nextStartedActivity
        val intent = chooser.getParcelableExtra(Intent.EXTRA_INTENT, Intent::class.java)!!
        return intent.getStringExtra(Intent.EXTRA_TEXT)!!
    }

    fun pick(file: File) = with(shadowOf(activity.get())) {
        receiveResult(nextStartedActivityForResult.intent, Activity.RESULT_OK, Intent().setData(Uri.fromFile(file)))
    }

    /** Draws every window to app/build/screenshots, for people to look at. */
    fun shoot(name: String) {
        compose.waitForIdle()
        val windows = WindowInspector.getGlobalWindowViews()
        val screen = activity.get().window.decorView
        val bitmap = Bitmap.createBitmap(screen.width, screen.height, Bitmap.Config.ARGB_8888)
        for (window in windows.dropWhile { it !== screen }) {
            val place = window.layoutParams as WindowManager.LayoutParams
            with(Canvas(bitmap)) {
                if (window !== screen && place.flags and WindowManager.LayoutParams.FLAG_DIM_BEHIND != 0) {
                    drawColor(Color.argb(place.dimAmount, 0f, 0f, 0f))
                    translate((screen.width - window.width) / 2f, (screen.height - window.height) / 2f)
                } else {
                    translate(place.x.toFloat(), place.y.toFloat())
                }
                window.draw(this)
            }
        }
        val folder = File("build/screenshots")
        folder.mkdirs()
        File(folder, "$name.png").outputStream().use { bitmap.compress(Bitmap.CompressFormat.PNG, 100, it) }
    }
}
