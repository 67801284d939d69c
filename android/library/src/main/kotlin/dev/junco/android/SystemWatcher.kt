package dev.junco.android

import android.app.Activity
import android.app.Application
import android.content.ComponentCallbacks2
import android.content.pm.ApplicationInfo
import android.content.res.Configuration
import android.os.Bundle
import android.os.PowerManager
import android.util.Log
import dev.junco.internal.Platform
import dev.junco.internal.Platform.Visibility
import java.util.concurrent.CopyOnWriteArrayList

/** Passes Android's callbacks on to the open engines. */
internal class SystemWatcher(val application: Application) :
    ComponentCallbacks2,
    Application.ActivityLifecycleCallbacks {
    private val listeners = CopyOnWriteArrayList<Platform.Listener>()
    private var visibility = Visibility.VISIBLE

    init {
        application.registerComponentCallbacks(this)
        application.registerActivityLifecycleCallbacks(this)
    }

    @Synchronized
    fun add(listener: Platform.Listener): AutoCloseable {
        if (application.applicationInfo.flags and ApplicationInfo.FLAG_LARGE_HEAP != 0) {
            val why = "a model is not in the Java heap, and a larger one only competes with it"
            Log.w(TAG, "the manifest sets largeHeap, which does not help: $why; remove it")
        }
        listeners += listener
        listener.onVisibility(visibility)
        val power = application.getSystemService(PowerManager::class.java)
        val thermal = PowerManager.OnThermalStatusChangedListener(listener::onThermalStatus)
        // Some devices have no thermal service, and say so by throwing.
        runCatching {
            listener.onThermalStatus(power.currentThermalStatus)
            power.addThermalStatusListener(thermal)
        }
        return AutoCloseable {
            listeners -= listener
            runCatching { power.removeThermalStatusListener(thermal) }
        }
    }

    @Synchronized
    private fun show(next: Visibility) {
        visibility = next
        listeners.forEach { it.onVisibility(next) }
    }

    override fun onTrimMemory(level: Int) = when {
        level >= ComponentCallbacks2.TRIM_MEMORY_BACKGROUND -> show(Visibility.CACHED)
        level >= ComponentCallbacks2.TRIM_MEMORY_UI_HIDDEN -> show(Visibility.HIDDEN)
        else -> listeners.forEach { it.onLowMemory() }
    }

    @Deprecated("Not called from API level 34")
    override fun onLowMemory() = listeners.forEach { it.onLowMemory() }

    override fun onActivityStarted(activity: Activity) = show(Visibility.VISIBLE)

    override fun onConfigurationChanged(configuration: Configuration) {}

    override fun onActivityCreated(activity: Activity, state: Bundle?) {}

    override fun onActivityResumed(activity: Activity) {}

    override fun onActivityPaused(activity: Activity) {}

    override fun onActivityStopped(activity: Activity) {}

    override fun onActivitySaveInstanceState(activity: Activity, state: Bundle) {}

    override fun onActivityDestroyed(activity: Activity) {}
}
