<?xml version="1.0" encoding="utf-8"?>
<!-- No permission is asked for here: an app that does not download or record needs none. -->
<manifest xmlns:android="http://schemas.android.com/apk/res/android">
    <application>
        <!-- Without this, Android 12 and later hide the way to a Snapdragon's NPU from the app. -->
        <uses-native-library
            android:name="libcdsprpc.so"
            android:required="false" />
        <provider
            android:name=".JuncoInitializer"
            android:authorities="${applicationId}.junco"
            android:exported="false" />
        <service
            android:name=".DownloadService"
            android:exported="false"
            android:permission="android.permission.BIND_JOB_SERVICE" />
    </application>
</manifest>
