<?xml version="1.0" encoding="utf-8"?>
<resources>
    <style name="Window" parent="android:Theme.Material.Light.NoActionBar" />
    <color name="launcher">#DCE5F2</color>
</resources>
