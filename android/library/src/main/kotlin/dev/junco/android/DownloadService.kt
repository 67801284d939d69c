package dev.junco.android

import android.app.Notification
import android.app.NotificationChannel
import android.app.NotificationManager
import android.app.job.JobParameters
import android.app.job.JobService
import android.os.Build
import android.util.Log
import dev.junco.JuncoException
import dev.junco.store.ModelStore
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.Job
import kotlinx.coroutines.launch

/** Runs the jobs of [downloadInBackground]. Android keeps the device awake meanwhile. */
internal class DownloadService : JobService() {
    private val running = HashMap<Int, Job>()

    override fun onStartJob(job: JobParameters): Boolean {
        val order = DownloadOrder(job.extras)
        var shown = 0
        show(job, order.remote.name, shown)
        running[job.jobId] = CoroutineScope(Dispatchers.IO).launch {
            val wantsRetry = try {
                ModelStore(order.directory).download(order.remote) { bytes, whole ->
                    val percent = if (whole != null && whole > 0) (100 * bytes / whole).toInt() else 0
                    if (percent != shown) show(job, order.remote.name, percent)
                    shown = percent
                }
                false
            } catch (failure: JuncoException) {
                Log.w(TAG, "${failure.message}")
                failure is JuncoException.Download && failure.isTemporary
            }
            jobFinished(job, wantsRetry)
        }
        return true
    }

    override fun onStopJob(job: JobParameters): Boolean {
        running.remove(job.jobId)?.cancel()
        return true
    }

    private fun show(job: JobParameters, name: String, percent: Int) {
        if (Build.VERSION.SDK_INT < 34 || !job.isUserInitiatedJob) return
        val channel = NotificationChannel("junco.downloads", "Model downloads", NotificationManager.IMPORTANCE_LOW)
        getSystemService(NotificationManager::class.java).createNotificationChannel(channel)
        val notification = Notification.Builder(this, channel.id)
            .setSmallIcon(android.R.drawable.stat_sys_download)
            .setContentTitle(name)
            .setProgress(100, percent, percent == 0)
        setNotification(job, job.jobId, notification.build(), JOB_END_NOTIFICATION_POLICY_REMOVE)
    }
}
