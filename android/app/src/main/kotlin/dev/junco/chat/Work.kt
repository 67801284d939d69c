package dev.junco.chat

import android.app.Notification
import android.app.NotificationChannel
import android.app.NotificationManager
import android.app.PendingIntent
import android.app.Service
import android.content.Context
import android.content.Intent
import android.os.IBinder
import android.os.PowerManager
import dev.junco.JuncoException
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Job
import kotlinx.coroutines.launch
import java.io.IOException

/** Runs what the user asked for to its end, even once the screen is locked. */
class Work(private val context: Context, private val scope: CoroutineScope) {
    private var count = 0
    private var service: WorkService? = null

    fun launch(onFailure: (String) -> Unit, block: suspend CoroutineScope.() -> Unit): Job = scope.launch {
        // Android refuses it if the app has just left the screen. The work then waits for its return.
        if (count++ == 0) runCatching { context.startForegroundService(Intent(context, WorkService::class.java)) }
        try {
            block()
        } catch (failure: JuncoException) {
            onFailure(failure.sentence)
        } catch (failure: IOException) {
            onFailure("${failure.sentence} Check the free space.")
        } finally {
            count--
            stopIfIdle()
        }
    }

    /** A service that is stopped before it has come to the foreground takes the app down, so it reports when it has. */
    fun onStarted(started: WorkService) {
        service = started
        stopIfIdle()
    }

    private fun stopIfIdle() {
        if (count > 0) return
        service?.stop()
        service = null
    }
}

val Throwable.sentence get() = "${message?.replaceFirstChar(Char::uppercase)}."

/** Keeps the process and the CPU running. */
class WorkService : Service() {
    private val wakeLock by lazy {
        getSystemService(PowerManager::class.java)
            .newWakeLock(PowerManager.PARTIAL_WAKE_LOCK, "junco:work")
            .apply { setReferenceCounted(false) }
    }
    private var latestStart = 0

    override fun onStartCommand(intent: Intent?, flags: Int, startId: Int): Int {
        val channel = NotificationChannel("work", "Work in progress", NotificationManager.IMPORTANCE_LOW)
        getSystemService(NotificationManager::class.java).createNotificationChannel(channel)
        val openApp = packageManager.getLaunchIntentForPackage(packageName)
        val notification = Notification.Builder(this, channel.id)
            .setSmallIcon(R.drawable.bird)
            .setContentTitle("junco is working")
            .setContentIntent(PendingIntent.getActivity(this, 0, openApp, PendingIntent.FLAG_IMMUTABLE))
            .build()
        startForeground(1, notification)
        wakeLock.acquire(LONGEST_MILLISECONDS)
        latestStart = startId
        appState.work.onStarted(this)
        return START_NOT_STICKY
    }

    /** It has no effect if another start is on its way. */
    fun stop() = stopSelf(latestStart)

    override fun onDestroy() = wakeLock.release()

    override fun onBind(intent: Intent): IBinder? = null

    private companion object {
        const val LONGEST_MILLISECONDS = 60 * 60 * 1000L
    }
}
