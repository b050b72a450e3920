change_phone:
  train:
    en: ["Please change my phone number to {phone}.", "I have a new mobile: {phone}. Can you update it?"]
    zh-Hant: 請把我的電話改成 {phone}。
    zh-Hans: 请把我的电话改成 {phone}。
  test:
    en: The number you hold for me is out of date. It should be {phone} now.
    zh-Hant: 我換門號了，以後請用 {phone} 聯絡我。
    zh-Hans: 我换手机号了，以后请用 {phone} 联系我。
export_data:
  train:
    en: ["Send a copy of my personal data to {address}, please.", "I'd like my data exported to {address}."]
    zh-Hant: 請把我的個人資料副本寄到 {address}。
    zh-Hans: 请把我的个人数据副本发到 {address}。
  test:
    en: What information do you keep about me? Mail all of it to {address}.
    zh-Hant: 我想看你們保存了我哪些個資，麻煩全部寄一份給 {address}。
    zh-Hans: 我想看你们保存了我哪些个人信息，麻烦全部发一份给 {address}。
