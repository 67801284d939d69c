package dev.junco.android

import android.Manifest
import android.app.job.JobInfo
import android.app.job.JobScheduler
import android.content.ComponentName
import android.content.Context
import android.content.pm.PackageManager
import android.os.Build
import android.os.PersistableBundle
import dev.junco.JuncoException
import dev.junco.store.ModelStore
import dev.junco.store.RemoteFile
import java.io.File

/**
 * Has Android run [ModelStore.download] as a job, which carries on with the screen locked, after the app is killed,
 * and when a lost network returns. [ModelStore.watch] shows its progress, and why it stopped. `wifiOnly` waits for
 * a network that is not metered.
 *
 * The manifest needs `INTERNET` and `ACCESS_NETWORK_STATE`. With `RUN_USER_INITIATED_JOBS` too, from Android 14 a
 * download that starts while the app is visible has a notification, and is not put off to save the battery.
 */
public suspend fun ModelStore.downloadInBackground(context: Context, remote: RemoteFile, wifiOnly: Boolean = true) {
    for (permission in listOf(Manifest.permission.INTERNET, Manifest.permission.ACCESS_NETWORK_STATE)) {
        if (!context.holds(permission)) {
            throw JuncoException.BadState("downloading needs $permission; add it to the app's manifest")
        }
    }
    expect(remote)
    val job = JobInfo.Builder(jobIdOf(remote.name), ComponentName(context, DownloadService::class.java))
        .setRequiredNetworkType(if (wifiOnly) JobInfo.NETWORK_TYPE_UNMETERED else JobInfo.NETWORK_TYPE_ANY)
        .setExtras(DownloadOrder(directory, remote).toBundle())
    val scheduler = context.getSystemService(JobScheduler::class.java)
    if (Build.VERSION.SDK_INT >= 34 && context.holds(Manifest.permission.RUN_USER_INITIATED_JOBS)) {
        if (scheduler.schedule(job.setUserInitiated(true).build()) == JobScheduler.RESULT_SUCCESS) return
        job.setUserInitiated(false)
    }
    if (scheduler.schedule(job.build()) != JobScheduler.RESULT_SUCCESS) {
        throw JuncoException.Download("Android refused the job that downloads $remote; try again", isTemporary = true)
    }
}

/** Stops such a job. What has arrived is kept until [ModelStore.delete]. */
public fun ModelStore.cancelDownload(context: Context, name: String): Unit =
    context.getSystemService(JobScheduler::class.java).cancel(jobIdOf(name))

/** Far from the small numbers that apps and WorkManager give their own jobs. */
private fun ModelStore.jobIdOf(name: String) = 0x6A00_0000 or (File(directory, name).path.hashCode() and 0xFF_FFFF)

private fun Context.holds(permission: String) = checkSelfPermission(permission) == PackageManager.PERMISSION_GRANTED

/** What a job carries. */
internal class DownloadOrder(val directory: File, val remote: RemoteFile) {
    constructor(bundle: PersistableBundle) : this(
        File(bundle.getString("directory")!!),
        RemoteFile(
            url = bundle.getString("url")!!,
            name = bundle.getString("name"),
            sha256 = bundle.getString("sha256"),
            token = bundle.getString("token"),
        ),
    )

    fun toBundle() = PersistableBundle().apply {
        putString("directory", directory.path)
        putString("url", remote.url)
        putString("name", remote.name)
        putString("sha256", remote.sha256)
        putString("token", remote.token)
    }
}
