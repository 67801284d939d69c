package dev.junco.android

import android.app.ActivityManager
import android.app.ActivityManager.RunningAppProcessInfo
import android.os.Build
import android.os.Trace
import android.util.Log
import dev.junco.Content
import dev.junco.internal.MediaInput
import dev.junco.internal.Platform
import java.io.File

internal const val TAG = "junco"

internal class AndroidPlatform : Platform() {
    override val description: String
        get() {
            val soc = if (Build.VERSION.SDK_INT >= 31) Build.SOC_MODEL else Build.HARDWARE
            val phone = "${Build.MANUFACTURER} ${Build.MODEL}"
            return "Android API ${Build.VERSION.SDK_INT}, $phone, $soc, ${Build.SUPPORTED_ABIS.first()}"
        }

    override val isInFront: Boolean
        get() {
            val process = RunningAppProcessInfo()
            ActivityManager.getMyMemoryState(process)
            return process.importance == RunningAppProcessInfo.IMPORTANCE_FOREGROUND ||
                process.importance == RunningAppProcessInfo.IMPORTANCE_VISIBLE
        }

    /** Android empties the code cache when the app or the system is updated, as compiled shaders should be. */
    override val cacheDir: String?
        get() = Junco.watcher?.let { File(it.application.codeCacheDir, "junco").path }

    override val libraryDirs: List<String>
        get() = listOfNotNull(Junco.watcher?.application?.applicationInfo?.nativeLibraryDir?.ifEmpty { null })

    override fun log(line: String, isWarning: Boolean) {
        Log.println(if (isWarning) Log.WARN else Log.INFO, TAG, line)
    }

    override fun beginSection(name: String) = Trace.beginSection(name)

    override fun endSection() = Trace.endSection()

    override fun decodeImage(input: MediaInput, leastPixels: Int): Content.ImagePixels =
        decodeWithImageDecoder(input, leastPixels)

    override fun decodeAudio(input: MediaInput, take: (Content.AudioPcm) -> Unit) = decodeWithMediaCodec(input, take)

    override fun watch(listener: Listener): AutoCloseable {
        val watcher = Junco.watcher
        if (watcher != null) return watcher.add(listener)
        val remedy = "in a second process, call Junco.install(context) first"
        Log.w(TAG, "this engine will not hear of low memory or heat; $remedy")
        return AutoCloseable {}
    }
}
