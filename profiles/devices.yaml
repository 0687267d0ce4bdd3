# The devices that `--device` names. Sizes are the viewport's, in CSS pixels.
desktop: { width: 1360, height: 1020, scale: 1 }
laptop: { width: 1440, height: 900, scale: 2 }
wide: { width: 1920, height: 1080, scale: 1 }
tablet: { width: 820, height: 1180, scale: 2, touch: true }
mobile: { width: 412, height: 915, scale: 2.625, touch: true, phone: true }
