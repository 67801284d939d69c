<?xml version="1.0" encoding="utf-8"?>
<adaptive-icon xmlns:android="http://schemas.android.com/apk/res/android">
    <background android:drawable="@color/launcher" />
    <foreground>
        <inset
            android:drawable="@drawable/bird"
            android:inset="27%" />
    </foreground>
</adaptive-icon>
