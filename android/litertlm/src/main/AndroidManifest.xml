<?xml version="1.0" encoding="utf-8"?>
<!-- From Android 12 an app may open only those of the vendor's libraries that it names. -->
<manifest xmlns:android="http://schemas.android.com/apk/res/android">
    <application>
        <uses-native-library android:name="libOpenCL.so" android:required="false" />
        <uses-native-library android:name="libvndksupport.so" android:required="false" />
    </application>
</manifest>
