<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp"
    android:height="24dp"
    android:viewportWidth="24"
    android:viewportHeight="24">
    <path
        android:fillColor="#5B6F8C"
        android:fillType="evenOdd"
        android:pathData="M16,4a4,4 0,0 1,4 4c0,6 -3,11 -8.5,11c-3,0 -5,-1.5 -6,-3.5L1,11l6,1c3,0 4.5,-1.5 5,-4a4,4 0,0 1,4 -4zM17,6.5a0.8,0.8 0,1 0,0.01 0z" />
    <path
        android:fillColor="#E2A59B"
        android:pathData="M19.8,6.6L23,8l-3.1,1.3z" />
    <path
        android:pathData="M10.5,19v2.5M13.5,18.7v2.8"
        android:strokeWidth="0.8"
        android:strokeColor="#E2A59B"
        android:strokeLineCap="round" />
</vector>
